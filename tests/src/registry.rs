//! A registry on disk that stands in for crates.io.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Run, command, places};

/// It has the packages of the checkout's lock file, and whatever a test publishes.
pub struct Registry {
    home: PathBuf,
}

impl Registry {
    /// Returns it without the packages that earlier tests have published. Its folder stays the same,
    /// so that Cargo can keep what it has compiled of the others.
    pub fn open() -> Self {
        let registry = Self {
            home: places::state_folder("registry"),
        };
        let folder = registry.folder();
        fs::remove_dir_all(&folder).ok();
        let config = format!(
            "source.crates-io.replace-with = 'local'\nsource.local.local-registry = {folder:?}\n"
        );
        places::write(&registry.home.join("config.toml"), config);
        let arguments = ["metadata", "--format-version=1", "--locked"];
        // That also downloads the packages of other systems, which a build has not.
        let mut cargo = command(env!("CARGO"));
        cargo.env_remove("CARGO_NET_OFFLINE");
        let metadata = cargo
            .args(arguments)
            .current_dir(places::repository())
            .run()
            .json();
        for package in metadata["packages"].as_array().unwrap() {
            // A download is unpacked from `cache/REGISTRY/NAME.crate` into `src/REGISTRY/NAME`.
            let unpacked = Path::new(package["manifest_path"].as_str().unwrap())
                .parent()
                .unwrap();
            if !package["source"].is_null() {
                let source = unpacked.parent().unwrap();
                let cache = source.join("../../cache").join(source.file_name().unwrap());
                registry.add(package, &cache);
            }
        }
        registry
    }

    /// The `CARGO_HOME` under which Cargo uses it.
    pub fn cargo_home(&self) -> &Path {
        &self.home
    }

    /// Takes a package as `cargo metadata` describes it, and the folder where `cargo package` has left it.
    pub fn publish(&self, package: &Value, folder: &Path) {
        let name = self.add(package, folder);
        // Cargo would keep an earlier test's files, since the version is the same.
        for source in fs::read_dir(self.home.join("registry/src"))
            .into_iter()
            .flatten()
        {
            fs::remove_dir_all(source.unwrap().path().join(&name)).ok();
        }
    }

    fn folder(&self) -> PathBuf {
        self.home.join("packages")
    }

    /// Returns `NAME-VERSION`.
    fn add(&self, package: &Value, folder: &Path) -> String {
        let [name, version] = ["name", "version"].map(|key| package[key].as_str().unwrap());
        let file = format!("{name}-{version}.crate");
        places::write(
            &self.folder().join(&file),
            fs::read(folder.join(&file)).unwrap(),
        );
        let checksum = command("sha256sum").arg(folder.join(file)).run().stdout;
        let dependency = |it: &Value| {
            json!({
                "name": if it["rename"].is_null() { &it["name"] } else { &it["rename"] },
                "package": it["name"], "req": it["req"], "features": it["features"],
                "optional": it["optional"], "default_features": it["uses_default_features"],
                "target": it["target"], "kind": it["kind"],
            })
        };
        let entry = json!({
            "name": name, "vers": version, "cksum": checksum[..64], "yanked": false,
            "deps": Vec::from_iter(package["dependencies"].as_array().unwrap().iter().map(dependency)),
            "features": package["features"], "links": package["links"],
        });
        let prefix = match name.len() {
            length @ ..3 => length.to_string(),
            3 => format!("3/{}", &name[..1]),
            _ => format!("{}/{}", &name[..2], &name[2..4]),
        };
        let path = self.folder().join("index").join(prefix).join(name);
        let earlier = fs::read_to_string(&path).unwrap_or_default();
        places::write(&path, format!("{earlier}{entry}\n"));
        format!("{name}-{version}")
    }
}
