//! A web server on the loopback interface, with files laid out as AMD's are.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{World, json};

/// The faults that a test asks of the mirror, and the mirror's record of what it has served.
#[derive(Default)]
pub struct Behaviour {
    /// Each download, as its file's name and the byte that it began at.
    pub downloads: Vec<(String, usize)>,
    /// So many of the next downloads are cut off half way.
    pub cuts: usize,
    /// So many of the next requests are refused as if the server were busy.
    pub refusals: usize,
    /// A download comes in twenty pieces, this long apart.
    pub pause: Duration,
    /// How many requests asked for a tunnel, as a client does of a proxy.
    pub tunnels: usize,
}

pub struct Mirror {
    pub url: String,
    pub behaviour: Arc<Mutex<Behaviour>>,
}

/// Reads the lines of an HTTP request, up to the empty one that ends its headers.
pub(super) fn request_head(stream: &TcpStream) -> Vec<String> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

fn serve(mut stream: TcpStream, folder: &Path, behaviour: &Mutex<Behaviour>) -> Option<()> {
    let head = request_head(&stream);
    // The mirror also acts as a proxy for itself: it accepts the tunnel, and serves what comes
    // through it.
    if head.first()?.starts_with("CONNECT ") {
        behaviour.lock().unwrap().tunnels += 1;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        return serve(stream, folder, behaviour);
    }
    let (method, rest) = head.first()?.split_once(" /")?;
    let mut path = folder.join(rest.split(' ').next()?);
    if path.is_dir() {
        path.push("index.html");
    }
    let range = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("range: bytes=")?
            .trim_end_matches('-')
            .parse()
            .ok()
    });
    let start: usize = range.unwrap_or(0);
    let mut behaviour = behaviour.lock().unwrap();
    let content = std::fs::read(&path);
    let (status, mut body) = match &content {
        _ if behaviour.refusals > 0 => ("503 Busy", &[][..]),
        Err(_) => ("404 Not Found", &[][..]),
        Ok(bytes) if start > 0 && start >= bytes.len() => ("416 Range Not Satisfiable", &[][..]),
        Ok(bytes) => (
            if start > 0 {
                "206 Partial Content"
            } else {
                "200 OK"
            },
            &bytes[start..],
        ),
    };
    behaviour.refusals = behaviour.refusals.saturating_sub(1);
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )
    .ok()?;
    let name = path.file_name()?.to_str()?;
    let mut pause = Duration::ZERO;
    if method == "GET" && !body.is_empty() && (name.ends_with(".tar.gz") || name.ends_with(".deb"))
    {
        behaviour.downloads.push((name.into(), start));
        pause = behaviour.pause;
        if behaviour.cuts > 0 {
            behaviour.cuts -= 1;
            body = &body[..body.len() / 2];
        }
    }
    drop(behaviour);
    for piece in body.chunks(body.len() / 20 + 1).filter(|_| method == "GET") {
        stream.write_all(piece).ok()?;
        std::thread::sleep(pause);
    }
    Some(())
}

impl Mirror {
    /// Serves the world's folder `mirror`, and writes a config that takes apt packages and tarballs
    /// from there. `apt_key` is the fingerprint of the key that must have signed the packages.
    pub fn start(world: &mut World, apt_key: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            behaviour: Arc::default(),
        };
        let folder = Arc::new(PathBuf::from(world.path("mirror")));
        let behaviour = mirror.behaviour.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (folder, behaviour) = (folder.clone(), behaviour.clone());
                std::thread::spawn(move || serve(stream, &folder, &behaviour));
            }
        });
        world.write("../mirror/apt/index.html", "");
        world.write("../mirror/tarball/index.html", "const files = [];");
        let config = format!(
            "mirrors: {{apt: '{0}/apt', apt_key: '{apt_key}', tarballs: ['{0}/tarball']}}\n",
            mirror.url
        );
        world.write("../home/.config/gpubisect/config.yaml", &config);
        // The program must find only the releases that it downloads, and none that this machine
        // has.
        world.set(
            "GPUBISECT_ROCM_PATH",
            &world.path("home/.local/share/gpubisect/rocm"),
        );
        mirror
    }

    pub fn downloads(&self) -> Vec<(String, usize)> {
        self.behaviour.lock().unwrap().downloads.clone()
    }
}

/// Writes the mirror's page of tarballs, with these files on it.
pub fn list_tarballs(world: &World, names: &[impl AsRef<str>]) {
    let files: Vec<_> = names
        .iter()
        .map(|name| json!({"name": name.as_ref(), "mtime": 1}))
        .collect();
    let page = format!("<script>const files = {};</script>", json!(files));
    world.write("../mirror/tarball/index.html", &page);
}
