//! Disks that can fill up or lose power.
//!
//! Where mounting is permitted, the whole test moves into a mount namespace of its own. The kernel then takes its
//! mounts and loop devices away with its last process, however it ends.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

const IN_NAMESPACE: &str = "FAULTS_IN_MOUNT_NAMESPACE";
/// A tmpfs takes memory only for what it holds, and no trial comes near this.
const ROOMY: &str = "size=4g";

pub(crate) fn run(program: &str, args: &[&dyn AsRef<OsStr>]) -> anyhow::Result<String> {
    let ran = Command::new(program).args(args).output().with_context(|| format!("cannot run `{program}`"))?;
    ensure!(ran.status.success(), "`{program}` failed: {}", String::from_utf8_lossy(&ran.stderr).trim());
    Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned())
}

/// Starts this program again in its own mount namespace if it can, and says whether it is in one.
pub(crate) fn enter_namespace() -> anyhow::Result<bool> {
    if std::env::var_os(IN_NAMESPACE).is_some() {
        return Ok(true);
    }
    let probe = tempfile::tempdir()?;
    if run("unshare", &[&"--mount", &"mount", &"-t", &"tmpfs", &"tmpfs", &probe.path()]).is_err() {
        return Ok(false);
    }
    drop(probe);
    let mut again = Command::new("unshare");
    again.arg("--mount").arg(std::env::current_exe()?).args(std::env::args_os().skip(1)).env(IN_NAMESPACE, "1");
    Err(again.exec()).context("cannot enter a mount namespace")
}

/// Dropping it unmounts it, which also detaches its loop device.
pub(crate) struct Mount(pub(crate) PathBuf);

impl Mount {
    pub(crate) fn tmpfs(at: &Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(at)?;
        run("mount", &[&"-t", &"tmpfs", &"-o", &ROOMY, &"tmpfs", &at])?;
        Ok(Self(at.to_owned()))
    }

    /// ext4's own timer is put off, so that only a sync commits its journal.
    pub(crate) fn image(image: &Path, at: &Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(at)?;
        run("mount", &[&"-t", &"ext4", &"-o", &"loop,commit=600", &image, &at])?;
        Ok(Self(at.to_owned()))
    }

    /// Shrinks a tmpfs to what it holds and `spare` bytes, so that the write that fails can be a partial one.
    pub(crate) fn fill(&self, spare: u64) -> anyhow::Result<()> {
        let shrink = |spare: u64| {
            let disk = rustix::fs::statvfs(&self.0)?;
            let size = (disk.f_blocks - disk.f_bfree) * disk.f_frsize + spare;
            run("mount", &[&"-o", &format!("remount,size={size}"), &self.0]).map(drop)
        };
        // The kernel refuses a size that the node has outgrown in the meantime, so each try leaves more.
        (0..12).find_map(|doublings| shrink(spare << doublings).ok()).map_or_else(|| shrink(spare), Ok)
    }

    pub(crate) fn make_room(&self) -> anyhow::Result<()> {
        run("mount", &[&"-o", &format!("remount,{ROOMY}"), &self.0]).map(drop)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        if let Err(error) = run("umount", &[&self.0]) {
            eprintln!("{} is still mounted: {error}", self.0.display());
        }
    }
}
