//! File systems that can be filled: on each node, one for the binlog and one for Scheelite's state.

use crate::enclosure::system;
use crate::support::{Cluster, NODES, Run, command};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The folders of a node.
pub const BINLOG: &str = "binlog";
pub const STATE: &str = "state";

/// Only what is used takes memory.
const ROOMY: &str = "size=4g";

/// A sandbox is made in an empty folder, so its files move to their disks while it is down.
pub fn mount(cluster: &Cluster) {
    cluster.sandbox("down");
    for folder in folders(cluster) {
        let old = folder.with_extension("old");
        fs_err::rename(&folder, &old).unwrap();
        fs_err::create_dir(&folder).unwrap();
        system(&format!("mount -t tmpfs -o {ROOMY} chaos"), &[&folder]);
        system("cp -aT", &[&old, &folder]);
        fs_err::remove_dir_all(old).unwrap();
    }
    cluster.sandbox("up");
}

pub fn unmount(cluster: &Cluster) {
    folders(cluster).for_each(|folder| system("umount", &[&folder]));
}

fn folders(cluster: &Cluster) -> impl Iterator<Item = PathBuf> {
    let of_node = |node| [BINLOG, STATE].map(|folder| cluster.dir.join(node).join(folder));
    NODES.into_iter().flat_map(of_node)
}

/// Shrinks the disk to a little over what it holds, and takes up the rest.
pub fn fill(folder: &Path) {
    let sizes = Run::of(command("df").args(["--output=used", "-k"]).arg(folder));
    let used: u64 = sizes.stdout.lines().nth(1).unwrap().trim().parse().unwrap();
    system(
        &format!("mount -o remount,size={}k", used + 4096),
        &[folder],
    );
    let mut ballast = fs_err::File::create(folder.join("ballast")).unwrap();
    let full = io::copy(&mut io::repeat(0), &mut ballast).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::StorageFull);
}

pub fn free(folder: &Path) {
    fs_err::remove_file(folder.join("ballast")).unwrap();
    system(&format!("mount -o remount,{ROOMY}"), &[folder]);
}
