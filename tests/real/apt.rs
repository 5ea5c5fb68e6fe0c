//! A real, signed apt repository on the loopback interface, laid out as AMD's are. Its packages hold pretend installs.

use crate::common::mirror::Mirror;
use crate::common::*;

/// Given a folder's name and the release in it, packs `../draft` and signs the index.
const PUBLISH: &str = r#"publish() (
    top=$(realpath ../mirror/apt)/$1; index=dists/jammy/main/binary-amd64; mkdir -p $top/pool $top/$index
    for name in hip-runtime-amd hip-dev rocm-llvm rocm-device-libs comgr rocblas unwanted; do
        root=$SCRATCH/$1-$name; prefix=$root/opt/rocm-$2; mkdir -p $root/DEBIAN $prefix/lib; echo $2 >$prefix/lib/$name
        printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: test\nDescription: test\n' $name $2 >$root/DEBIAN/control
        case $name in
        hip-runtime-amd) echo 'Depends: libc6, comgr (>= 1)' >>$root/DEBIAN/control; ln -s /opt/rocm-$2/lib/comgr $prefix/lib/link ;;
        hip-dev) cp -r ../draft/. $prefix; echo $2 >$prefix/.info/version ;;
        esac
        case $name in hip*) packing=xz ;; rocm*) packing=zstd ;; *) packing=gzip ;; esac
        dpkg-deb -Z$packing --root-owner-group --build $root $top/pool/${name}_$2.deb >/dev/null
    done
    cd $top; apt-ftparchive packages pool | gzip >$index/Packages.gz
    apt-ftparchive release dists/jammy | gpg --batch --clearsign >$SCRATCH/signed; mv $SCRATCH/signed dists/jammy/InRelease
    echo "<a href=\"$1/\">$1/</a>" >>../index.html
)
"#;

const NEW_KEY: &str =
    "gpg --batch -q --passphrase '' --quick-generate-key test@example.invalid ed25519 sign 2>/dev/null
    gpg --list-keys --with-colons 2>/dev/null | awk -F: '/^fpr/ { print $10; exit }'";

fn with_releases(folders: &str) -> (World, Mirror) {
    let mut world = World::named("apt");
    let key = world.sh(NEW_KEY);
    let mirror = Mirror::start(&mut world, &key);
    world.pretend_at("draft", "");
    let release = |folder: &str| {
        format!(
            "publish {folder} {folder}{}\n",
            if folder.len() == 3 { ".0" } else { "" }
        )
    };
    let all: String = folders.split(' ').map(release).collect();
    world.sh(&format!(
        "{PUBLISH}{all}gpg --armor --export >../mirror/rocm.gpg.key; gpgconf --kill gpg-agent"
    ));
    (world, mirror)
}

#[test]
fn an_ordinary_user_hunts_through_amds_releases_from_an_empty_machine() {
    let (world, mirror) = with_releases("5.3 5.3.3 5.4 5.4.3 5.5.1 5.6 5.6.1 5.7 5.7.1");
    world.suite("tests: {t: {run: 'cat \"$ROCM_PATH/lib/rocblas\" || exit 127; [ $(tr -d . <\"$ROCM_PATH/lib/link\") -lt 560 ]'}}");
    world
        .run("rocm list --available --from amd")
        .exits(0)
        .stdout_has("5.4.0")
        .stdout_has("KiB");
    let said = world.sh_unprivileged(
        r#""$GPUBISECT" start --fetch --with rocblas --good 5.3 --bad 5.7; "$GPUBISECT" rocm list"#,
    );
    assert!(
        said.contains("began after ROCm 5.5.1 and by 5.6.0") && said.contains("AMD's build"),
        "{said}"
    );
    let downloads = mirror.downloads();
    assert!(
        downloads.len() <= 5 * 6
            && downloads
                .iter()
                .all(|(name, _)| !name.starts_with("unwanted")),
        "{downloads:?}"
    );
}

#[test]
fn what_the_pinned_key_did_not_vouch_for_is_refused() {
    let (world, _mirror) = with_releases("5.3 5.4 5.5 5.6");
    world.sh("cd ../mirror/apt; echo >>5.3/pool/comgr_5.3.0.deb; cp 5.5/dists/jammy/main/*/Packages.gz 5.4/dists/jammy/main/*/
        sed -i 's/^Date: .../Date: Xxx/' 5.5/dists/jammy/InRelease");
    world
        .run("rocm install 5.3")
        .exits(3)
        .stderr_has("its hash is not");
    world
        .run("rocm install 5.4")
        .exits(3)
        .stderr_has("is not the index that the repository signed");
    world
        .run("rocm install 5.5")
        .exits(3)
        .stderr_has("is not signed by the key");
    world.sh("sed -i \"s/apt_key: './apt_key: 'x/\" ../home/.config/gpubisect/config.yaml");
    world
        .run("rocm install 5.6")
        .exits(3)
        .stderr_has("is not signed by the key");
    assert_eq!(world.json(0, "rocm list")["installs"], json!([]));
}
