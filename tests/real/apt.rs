//! A real, signed apt repository on the loopback interface, laid out as AMD's are. Its packages hold pretend installs.

use crate::common::mirror::Mirror;
use crate::common::*;

/// Defines the shell function `publish FOLDER RELEASE`. It builds a release's packages around the
/// pretend install in `../draft`, puts them in that folder of the mirror, and signs their index.
const PUBLISH: &str = r#"publish() (
    top=$(realpath ../mirror/apt)/$1; index=dists/jammy/main/binary-amd64; mkdir -p $top/pool $top/$index
    for name in hip-runtime-amd hip-dev rocm-llvm rocm-device-libs comgr rocblas rocprim-dev openmp-extras-dev unwanted; do
        root=$SCRATCH/$1-$name; prefix=$root/opt/rocm-$2; mkdir -p $root/DEBIAN $prefix/lib; echo $2 >$prefix/lib/$name
        printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: test\nDescription: test\n' $name $2 >$root/DEBIAN/control
        case $name in
        hip-runtime-amd) echo 'Depends: libc6, comgr (>= 1)' >>$root/DEBIAN/control; ln -s /opt/rocm-$2/lib/comgr $prefix/lib/link ;;
        rocm-llvm) mkdir -p $prefix/lib/llvm/bin; cp /bin/true $prefix/lib/llvm/bin/amdclang++ ;;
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
        downloads.len() <= 5 * 7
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

#[test]
fn a_release_has_openmp_and_amds_links_and_nothing_is_downloaded_for_a_library_that_one_lacks() {
    let (world, mirror) = with_releases("6.2 6.3");
    world
        .run("rocm install 6.2 6.3 --with rocprim,hipblaslt")
        .exits(3)
        .stderr_has("has no package hipblaslt");
    assert_eq!(mirror.downloads(), []);
    world.run("rocm install 6.2 --with rocprim").exits(0);
    world.sh("cd ../home/.local/share/gpubisect/rocm/rocm-6.2.0; bin/amdclang++; ls lib/rocprim-dev lib/openmp-extras-dev");
}

/// Adds a signed repository for RHEL 8 to the release 6.2, with a hard link, a long path and three compressions.
const PUBLISH_RPMS: &str = r#"top=$(realpath -m ../mirror/rhel8/6.2/main); mkdir -p $top
for name in hip-runtime-amd hip-devel rocm-llvm rocm-device-libs hsa-rocr-devel rocprim-devel unwanted; do
    files=$SCRATCH/rpm-$name; prefix=$files/opt/rocm-6.2.0; mkdir -p $prefix/lib; echo rhel8 >$prefix/lib/$name
    requires=bash payload=w1.xzdio
    case $name in
    hip-runtime-amd) requires=hsa-rocr-devel payload=w1.gzdio; ln $prefix/lib/$name $prefix/lib/twin; ln -s /opt/rocm-6.2.0/lib/twin $prefix/lib/link ;;
    hip-devel) payload=w1.zstdio; cp -r ../draft/. $prefix; mkdir $prefix/$(printf %0150d 0); : >$prefix/$(printf %0150d 0)/empty ;;
    esac
    printf 'Name: %s\nVersion: 1\nRelease: 1\nSummary: test\nLicense: MIT\nAutoReqProv: no\nRequires: %s\n%%description\n%%install\ncp -a %s/. %%buildroot\n%%files\n/opt\n' \
        $name $requires $files >$SCRATCH/spec
    rpmbuild --quiet -bb $SCRATCH/spec -D "_rpmdir $top" -D "_binary_payload $payload" -D '__os_install_post %nil'
done
createrepo_c --quiet $top
gpg --batch --armor --detach-sign $top/repodata/repomd.xml; gpgconf --kill gpg-agent"#;

#[test]
fn a_host_with_an_older_glibc_gets_the_packages_of_rhel_8() {
    let (mut world, _mirror) = with_releases("6.2");
    world.sh(PUBLISH_RPMS);
    world.write("../tools/getconf", "#!/bin/sh\necho glibc 2.28");
    world.put_on_path(&world.path("tools"));
    world.run("rocm install 6.2 --with rocprim").exits(0);
    let contents = "cd ../home/.local/share/gpubisect/rocm/rocm-6.2.0; [ -x bin/hipcc ] && [ ! -e lib/unwanted ]
        cat 000*/empty lib/hip-runtime-amd lib/link lib/hsa-rocr-devel lib/rocprim-devel | xargs";
    assert_eq!(world.sh(contents), "rhel8 rhel8 rhel8 rhel8");

    world.run("rocm remove 6.2").exits(0);
    world.sh("echo >>../mirror/rhel8/6.2/main/repodata/repomd.xml");
    world
        .run("rocm install 6.2")
        .exits(3)
        .stderr_has("is not signed by the key");
    world.sh("rm ../mirror/rhel8/6.2/main/repodata/repomd.xml.asc");
    world
        .run("rocm install 6.2")
        .exits(3)
        .stderr_has("without a signature is not used");
}

#[test]
fn a_release_whose_compiler_does_not_load_is_refused() {
    let mut world = World::named("apt");
    let _mirror = Mirror::start(&mut world, "00");
    world.pretend_at("draft", "7.13.0");
    world.sh(r#"mkdir -p ../draft/llvm/bin; echo 'int x;' | cc -shared -fPIC -xc - -o libabsent.so
        echo 'extern int x; int main() { return x; }' | cc -xc - -L. -labsent -o ../draft/llvm/bin/clang
        name=therock-dist-linux-multiarch-7.13.0.tar.gz; tar -czf ../mirror/tarball/$name -C ../draft .
        echo "const files = [{\"name\": \"$name\"}];" >../mirror/tarball/index.html"#);
    world
        .run("rocm install 7.13")
        .exits(3)
        .stderr_has("libabsent.so => not found");
    assert_eq!(world.json(0, "rocm list")["installs"], json!([]));
}
