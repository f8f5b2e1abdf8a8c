//! Checks which GPUs there are, and whether programs could use them.

use std::fs::File;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::{Origin, Platform, Request, Wanted};
use hip_toolchain::discovery::{Toolchain, gpus};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind};

use super::finding::{Finding, arch_names};

const GPUS: &str = "GPUs";
const ACCESS: &str = "GPU access";

/// Checks the GPUs. Problems are only warnings, since a build needs a GPU only for `native`.
pub fn examine(
    env: &Env,
    folder: &Utf8Path,
    platform: Platform,
    toolchain: Option<&Toolchain>,
) -> Vec<Finding> {
    let devices = Utf8Path::new("/dev");
    let found = match gpus::detect(env, folder, Some(platform)) {
        Ok(found) => found,
        Err(problem) => return vec![Finding::warning(GPUS, &problem)],
    };
    let Some(source) = &found.source else {
        let problem = Error::new(ErrorKind::Arch, found.describe_failure())
            .help("programs can be built here, and run where there is a GPU");
        // Lack of permission for the device can be the reason why no GPU was found.
        let locked = access(devices, platform)
            .err()
            .filter(|_| control_device(devices, platform).exists());
        let locked = locked.map(|problem| Finding::warning(ACCESS, &problem));
        return [Finding::warning(GPUS, &problem)]
            .into_iter()
            .chain(locked)
            .collect();
    };
    let wanted = found.gpus.iter().map(|gpu| Wanted {
        arch: gpu.clone(),
        required: true,
    });
    let request = Request {
        platform,
        written: Origin::Default,
        origin: source.clone(),
        is_fallback: false,
        wanted: wanted.collect(),
    };
    let gpus = match toolchain.and_then(|toolchain| toolchain.narrow(&request).err()) {
        Some(problem) => Finding::warning(GPUS, &problem),
        None => Finding::ok(GPUS, arch_names(&found.gpus)).because(format!("from {source}")),
    };
    let access = match access(devices, platform) {
        Ok(()) => Finding::ok(
            ACCESS,
            format!("{} can be opened", control_device(devices, platform)),
        ),
        Err(problem) => Finding::warning(ACCESS, &problem),
    };
    vec![gpus, access]
}

fn control_device(devices: &Utf8Path, platform: Platform) -> Utf8PathBuf {
    devices.join(match platform {
        Platform::Amd => "kfd",
        Platform::Nvidia => "nvidiactl",
    })
}

/// Checks that the GPU devices can be opened. AMD's runtime needs /dev/kfd and a render node, and
/// WSL has /dev/dxg for every vendor.
fn access(devices: &Utf8Path, platform: Platform) -> Result<(), Error> {
    let open = |path: Utf8PathBuf| {
        let opened = File::options().read(true).write(true).open(&path);
        opened
            .map(drop)
            .map_err(|cause| access_error(&path, &cause, platform))
    };
    if open(devices.join("dxg")).is_ok() {
        return Ok(());
    }
    open(control_device(devices, platform))?;
    if platform == Platform::Nvidia {
        return Ok(());
    }
    let mut nodes = files::names_in(&devices.join("dri"));
    nodes.retain(|name| name.starts_with("renderD"));
    let tries = nodes
        .iter()
        .map(|name| open(devices.join("dri").join(name)));
    tries
        .reduce(Result::or)
        .unwrap_or_else(|| open(devices.join("dri/renderD128")))
}

fn access_error(device: &Utf8Path, cause: &io::Error, platform: Platform) -> Error {
    let (driver, container_flags, groups) = match platform {
        Platform::Amd => (
            "amdgpu",
            "--device=/dev/kfd --device=/dev/dri",
            "render,video",
        ),
        Platform::Nvidia => ("nvidia", "--gpus=all", "video"),
    };
    let error = Error::new(
        ErrorKind::Io,
        format!("no access to the GPU device {device}: {cause}"),
    );
    match cause.kind() {
        io::ErrorKind::PermissionDenied => error.help(format!(
            "join its group with `sudo usermod -aG {groups} $USER`, and log in again"
        )),
        _ => error.help(format!("load the kernel's `{driver}` driver")),
    }
    .help(format!("a container needs `{container_flags}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amd_needs_the_control_device_and_one_render_node() {
        let folder = tempfile::tempdir().unwrap();
        let devices = files::utf8(folder.path().to_owned()).unwrap();
        let problem = || access(&devices, Platform::Amd).unwrap_err().to_string();
        assert!(problem().contains("kfd: No such file") && problem().contains("`amdgpu` driver"));
        files::write(&devices.join("kfd"), b"").unwrap();
        files::create_dir(devices.join("dri/renderD129")).unwrap();
        assert!(problem().contains("renderD129"));
        files::write(&devices.join("dri/renderD130"), b"").unwrap();
        assert!(access(&devices, Platform::Amd).is_ok());
    }

    #[test]
    fn a_denied_device_names_the_group_to_join() {
        let denied = access_error(
            "/dev/kfd".into(),
            &io::ErrorKind::PermissionDenied.into(),
            Platform::Amd,
        );
        assert!(denied.to_string().contains("usermod -aG render"));
    }
}
