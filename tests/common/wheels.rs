//! Small wheels of our own, and an index that serves them on this machine.

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::mirror::request_head;
use super::{World, json, tools};

/// Writes the wheels that a JSON file describes into a folder.
const PACK: &str = r#"
import json, sys, zipfile
for wheel in json.load(open(sys.argv[1])):
    stem = wheel["name"].replace("-", "_") + "-" + wheel["version"]
    files = dict(wheel["files"])
    info = stem + ".dist-info/"
    files[info + "METADATA"] = "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{fields}".format(**wheel)
    files[info + "WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n".format(**wheel)
    files[info + "RECORD"] = "".join(path + ",,\n" for path in [*files, info + "RECORD"])
    with zipfile.ZipFile(f"{sys.argv[2]}/{stem}-{wheel['tag']}.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
"#;

#[derive(serde::Serialize)]
pub struct Wheel {
    name: String,
    version: String,
    tag: String,
    fields: String,
    files: Vec<(String, String)>,
}

/// Makes a wheel from words such as `kern 2 base>=2`: its name, its version, and any requirements.
/// It holds one module of the same name, whose variable `V` is the version.
pub fn wheel(words: &str) -> Wheel {
    let words: Vec<&str> = words.split(' ').collect();
    let module = format!("{}/__init__.py", words[0].replace('-', "_"));
    let requirements = words[2..].iter();
    Wheel {
        name: words[0].into(),
        version: words[1].into(),
        tag: "py3-none-any".into(),
        fields: requirements
            .map(|word| format!("Requires-Dist: {word}\n"))
            .collect(),
        files: vec![(module, format!("V = '{}'\n", words[1]))],
    }
}

impl Wheel {
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.push((path.into(), text.into()));
        self
    }

    pub fn field(mut self, line: &str) -> Self {
        self.fields += &format!("{line}\n");
        self
    }

    pub fn for_another_python(mut self) -> Self {
        self.tag = "cp38-cp38-manylinux2014_x86_64".into();
        self
    }
}

impl World {
    /// A world that has uv and Python on `PATH`. Its pip settings take packages only from the
    /// folder `wheels`, where these wheels are put.
    pub fn with_wheels(wheels: impl IntoIterator<Item = Wheel>) -> Self {
        let mut world = Self::named("wheels");
        world.set("PATH", &format!("{}:/usr/bin:/bin", tools("python/bin")));
        world.set("UV_HTTP_RETRIES", "0");
        let folder = world.path("wheels");
        let settings = format!("[global]\nno-index = true\nfind-links = {folder}\n");
        world.write("../home/.config/pip/pip.conf", &settings);
        world.write("../scratch/pack.py", PACK);
        world.publish(wheels);
        world
    }

    pub fn publish(&self, wheels: impl IntoIterator<Item = Wheel>) {
        let wheels: Vec<Wheel> = wheels.into_iter().collect();
        self.write("../scratch/wheels.json", &json!(wheels).to_string());
        self.sh("mkdir -p ../wheels; python3 ../scratch/pack.py ../scratch/wheels.json ../wheels");
    }
}

/// How the index answers requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Serves,
    WantsPassword,
    HangsUp,
    /// The index sends the first quarter of a wheel, and then keeps the connection open in silence.
    /// Once it has done so, its mood is `Stalled`.
    Stalls,
    Stalled,
}

pub struct Index {
    /// Its host and its port.
    pub address: String,
    pub mood: Arc<Mutex<Mood>>,
}

/// The index's page for one package, with a link to each of its wheels.
fn page(folder: &Path, package: &str) -> Vec<u8> {
    let names = std::fs::read_dir(folder).unwrap();
    let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let ours = names.filter(|name| name.starts_with(&format!("{package}-")));
    let link = |name: String| {
        // The wheels are not compressed, so their metadata can be read as it is.
        let wheel = std::fs::read(folder.join(&name)).unwrap();
        let wheel = String::from_utf8_lossy(&wheel);
        let python = wheel
            .lines()
            .find_map(|line| line.strip_prefix("Requires-Python: >="));
        let python = python.unwrap_or("3");
        format!("<a href='/{name}' data-requires-python='&gt;={python}'>{name}</a>")
    };
    let links = ours.map(link);
    links.collect::<String>().into_bytes()
}

impl Index {
    pub fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let index = Self {
            address: listener.local_addr().unwrap().to_string(),
            mood: Arc::new(Mutex::new(Mood::Serves)),
        };
        let mood = index.mood.clone();
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let head = request_head(&stream);
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let name = path.trim_matches('/');
                let is_wheel = name.ends_with(".whl");
                let mut body = match std::fs::read(folder.join(name)) {
                    Ok(wheel) => wheel,
                    Err(_) => page(&folder, name),
                };
                let length = body.len();
                let mut mood = mood.lock().unwrap();
                let mut status = "200 OK";
                match *mood {
                    Mood::HangsUp => continue,
                    Mood::WantsPassword => status = "401 Unauthorized",
                    _ if head[0].starts_with("HEAD") => body.clear(),
                    Mood::Stalls | Mood::Stalled if is_wheel => {
                        body.truncate(length / 4);
                        *mood = Mood::Stalled;
                        stalled.push(stream.try_clone().unwrap());
                    }
                    _ => {}
                }
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Type: text/html\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        index
    }

    pub fn turn(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }
}
