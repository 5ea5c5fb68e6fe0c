//! The tags of an image as an axis, with real Podman, skopeo and a registry on this machine.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::common::*;
use crate::podman::SETTINGS;

/// Builds five images and pushes them. Each holds this machine's Python, two packages of ours and a
/// file `/data`. The arguments of `image` are the tag, its time, the versions of `kern` and
/// `other`, and the text of `/data`.
const MAKE_IMAGES: &str = r#"
python=$(realpath /usr/bin/python3)
library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
programs="$python /bin/sh /bin/cat /bin/true /bin/ln /usr/bin/env"
{ echo $programs /usr/bin/python3 $library; ldd $programs | grep -o '/[^ ]*\.so[^ ]*'; } |
    xargs -n1 | sort -u | xargs tar -chf ../base.tar --hard-dereference --exclude test --exclude 'config-*' 2>/dev/null
podman import -q ../base.tar localhost/base
image() {
    site=../layer/usr/lib/python3/dist-packages
    rm -rf ../layer; mkdir -p $site; echo $5 >../layer/data
    for package in kern:$3 other:$4; do
        name=${package%:*} version=${package#*:}
        mkdir $site/$name-$version.dist-info
        echo "V = $version" >$site/$name.py
        printf 'Name: %s\nVersion: %s\n' $name $version >$site/$name-$version.dist-info/METADATA
        echo $name.py,, >$site/$name-$version.dist-info/RECORD
    done
    printf 'FROM localhost/base\nCOPY . /\n' >../Containerfile
    podman build -q --timestamp $2 -f ../Containerfile -t $REPOSITORY:$1 ../layer
    podman push -q --compression-format gzip $REPOSITORY:$1
    podman untag $REPOSITORY:$1
}
image rocm6.2 3000 1 1 fine
image rocm6.9 1000 1 2 fine
image rocm6.10 2000 2 3 fine
image rocm6.10-slim 2000 2 3 fine
image rocm7.0 4000 2 4 broken
"#;

struct Registry {
    world: World,
    server: Child,
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
        let _ = self
            .world
            .command("podman")
            .args(["rmi", "--all", "--force"])
            .output();
    }
}

/// Starts a registry on the loopback interface, and fills it. Podman keeps its images in the
/// world's own folder, so removing them all touches no others.
fn registry() -> Registry {
    let mut world = World::named("images");
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let top = world.path("");
    for (variable, text) in [
        ("CONTAINERS_CONF", SETTINGS.to_string()),
        (
            "CONTAINERS_STORAGE_CONF",
            format!(
                "[storage]\ndriver = 'overlay'\ngraphroot = '{top}images'\nrunroot = '{top}run'\n"
            ),
        ),
    ] {
        world.write(&format!("../{variable}"), &text);
        world.set(variable, &world.path(variable));
    }
    let insecure = format!("[[registry]]\nlocation = '{address}'\ninsecure = true\n");
    world.write("../home/.config/containers/registries.conf", &insecure);
    world.set("REPOSITORY", &format!("{address}/app"));
    let settings = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {top}registry}}}}\nhttp: {{addr: '{address}'}}\n"
    );
    world.write("../registry.yml", &settings);
    let mut command = world.command("docker-registry");
    command
        .args(["serve", "../registry.yml"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let registry = Registry {
        server: command.spawn().unwrap(),
        world,
    };
    wait_until("the registry listens", || {
        TcpStream::connect(address).is_ok()
    });
    registry.world.sh(MAKE_IMAGES);
    registry
}

#[test]
fn tags_are_searched_and_two_images_are_told_apart_by_their_packages() {
    let Registry { world, .. } = &registry();
    let repository = &world.env["REPOSITORY"];
    let start = |good: &str, bad: &str| {
        format!(
            "start --deterministic --why --engine podman --good image:{repository}:{good} --bad image:{repository}:{bad} -- python3 t.py"
        )
    };
    world.write("t.py", "import kern, other\nassert kern.V == 1");
    let report = world.json(0, &start("rocm6.2", "rocm7.0"));
    assert_eq!(
        rows(&report["findings"], "axis last_good first_bad"),
        ["image rocm6.9 rocm6.10"]
    );
    assert_eq!(
        rows(&finding(&report)["why"], "step culprits taken_back"),
        [r#"package ["kern"] cures"#]
    );

    world.write("t.py", "assert 'fine' in open('/data').read()");
    let report = world.json(0, &start("rocm6.10", "rocm7.0"));
    assert_eq!(
        rows(&finding(&report)["why"], "step verdict"),
        ["package no-change"]
    );
    world.run("status").stdout_has("other 3 to 4");

    world
        .run(&start("rocm6.2", "rocm7.1"))
        .exits(2)
        .stderr_has("has no tag `rocm7.1`");
    for (order, values) in [
        ("version", "6.2, 6.9, 6.10, 6.10-slim, 7.0"),
        ("date", "6.9, 6.10, 6.10-slim, 6.2, 7.0"),
    ] {
        world.suite(&format!(
            "axes: {{base: {{image: '{repository}:rocm{{value}}', tags: '*', order: {order}}}}}\ntests: {{t: {{run: 'true'}}}}"
        ));
        world
            .run("run --set base=0")
            .exits(2)
            .stderr_has(&format!("its values: {values}\n"));
    }
}
