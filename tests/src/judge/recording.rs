//! What a running program registers with the HIP runtime.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Bundle, Probe, plain_name, preloadable};
use crate::{Ran, Run, Toolchain, scratch_folder};

/// One run of a program with the recorder in place of the runtime's registration and launch calls.
pub struct Recording {
    /// The program's output.
    pub ran: Ran,
    /// The bundles, in order of registration. Other fields refer to them by index.
    pub bundles: Vec<Bundle>,
    /// For each bundle, the executable or shared library that holds it.
    pub owners: Vec<PathBuf>,
    /// The kernels and variables, in order of registration.
    pub registered: Vec<Registered>,
    /// The comings and goings of bundles, and launches, in order.
    pub events: Vec<Event>,
    toolchain: Toolchain,
    program: OsString,
    working_folder: Option<PathBuf>,
}

/// A kernel or variable that the program registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registered {
    /// What it is.
    pub kind: Kind,
    /// The name that the runtime would look up.
    pub symbol: String,
    /// The bundle that it would look in.
    pub bundle: usize,
    /// The address by which host code names it.
    pub host_address: usize,
    /// What else the runtime is told of a variable, such as its size.
    pub details: String,
}

/// The kinds of [`Registered`] things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A `__global__` function.
    Kernel,
    /// A `__device__` or `__constant__` variable, a texture or a surface.
    Variable,
    /// A `__managed__` variable.
    Managed,
}

/// A step in the life of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// This bundle was registered.
    Register(usize),
    /// This bundle was unregistered.
    Unregister(usize),
    /// The program asked for this kernel to run. Nothing ran.
    Launch(Registered),
}

impl Recording {
    /// Runs `program`, which must succeed and should come from [`Toolchain::command`].
    #[track_caller]
    pub fn of(toolchain: Toolchain, program: &mut Command) -> Self {
        let recorder = preloadable(include_str!("recorder.c"));
        let folder = scratch_folder();
        program
            .env("LD_PRELOAD", recorder)
            .env("HIP_TEST_RECORDING", folder.path());
        let mut recording = Self {
            ran: program.run(),
            bundles: Vec::new(),
            owners: Vec::new(),
            registered: Vec::new(),
            events: Vec::new(),
            toolchain,
            program: program.get_program().to_owned(),
            working_folder: program.get_current_dir().map(PathBuf::from),
        };
        let log = fs::read_to_string(folder.path().join("log")).unwrap_or_default();
        log.lines().for_each(|line| recording.read(line));
        for number in 0..recording.owners.len() {
            let bytes = fs::read(folder.path().join(format!("{number}.bundle"))).unwrap();
            recording.bundles.push(Bundle::new(toolchain, bytes));
        }
        recording
    }

    /// Starts the same file again on a simulated GPU, for the test to run its kernels.
    pub fn probe(&self, arch: &str) -> Probe {
        let mut command = self.toolchain.simulate(arch, &self.program);
        if let Some(folder) = &self.working_folder {
            command.current_dir(folder);
        }
        Probe::of_program(command, &self.registered)
    }

    fn read(&mut self, line: &str) {
        let [call, bundle, address, name, ref details @ ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("the recorder wrote `{line}`");
        };
        let (bundle, host_address) = (bundle.parse().unwrap(), address.parse().unwrap());
        let kind = match call {
            "kernel" => Kind::Kernel,
            "variable" => Kind::Variable,
            "managed" => Kind::Managed,
            "bundle" => {
                self.owners.push(name.into());
                return self.events.push(Event::Register(bundle));
            }
            "unregister" => return self.events.push(Event::Unregister(bundle)),
            _ => {
                return self
                    .events
                    .push(Event::Launch(self.kernel_at(host_address)));
            }
        };
        self.registered.push(Registered {
            kind,
            symbol: name.to_owned(),
            bundle,
            host_address,
            details: details.concat(),
        });
    }

    /// The runtime keeps the first registration of an address, until its bundle goes.
    fn kernel_at(&self, address: usize) -> Registered {
        let is_live = |item: &&Registered| !self.events.contains(&Event::Unregister(item.bundle));
        let mut live = self.registered.iter().filter(is_live);
        let found = live.find(|item| item.host_address == address);
        found
            .expect("the program launched an unregistered kernel")
            .clone()
    }

    /// The [plain names](plain_name) of one kind, sorted. What is registered twice under one host
    /// address, as a template kernel of several files is, counts once.
    pub fn names(&self, kind: Kind) -> Vec<String> {
        let of_kind = self.registered.iter().filter(|item| item.kind == kind);
        let mut items: Vec<_> = of_kind
            .map(|item| (plain_name(&item.symbol), item.host_address))
            .collect();
        items.sort();
        items.dedup();
        items.into_iter().map(|(name, _)| name).collect()
    }

    /// The [names](Self::names) of the kernels.
    pub fn kernels(&self) -> Vec<String> {
        self.names(Kind::Kernel)
    }

    /// The kernels that the program tried to launch, in order.
    pub fn launches(&self) -> Vec<&Registered> {
        let launches = self.events.iter().filter_map(|event| match event {
            Event::Launch(kernel) => Some(kernel),
            _ => None,
        });
        launches.collect()
    }

    /// The one bundle with which the kernel or variable of this plain name is registered.
    #[track_caller]
    pub fn bundle_of(&self, name: &str) -> usize {
        let named = self
            .registered
            .iter()
            .filter(|item| plain_name(&item.symbol) == name);
        let mut bundles: Vec<_> = named.map(|item| item.bundle).collect();
        bundles.dedup();
        assert_eq!(bundles.len(), 1, "`{name}` in {:#?}", self.registered);
        bundles[0]
    }

    /// How many definitions of this plain name a GPU of that arch would hold.
    #[track_caller]
    pub fn copies_of(&self, name: &str, arch: &str) -> usize {
        let definitions = self
            .bundles
            .iter()
            .flat_map(|b| b.code_object(arch).definitions());
        definitions.filter(|defined| defined == name).count()
    }

    /// Checks that something was registered, that every bundle has exactly these archs, and that the
    /// runtime would find each registered name in its bundle on each of them.
    #[track_caller]
    pub fn assert_complete(&self, archs: &[&str]) {
        assert!(!self.registered.is_empty(), "nothing was registered");
        let mut archs = archs.to_vec();
        archs.sort_unstable();
        for (number, bundle) in self.bundles.iter().enumerate() {
            assert_eq!(bundle.archs(), archs, "the archs of bundle {number}");
            for code in &bundle.code_objects {
                let exported = code.exported();
                for item in self.registered.iter().filter(|item| item.bundle == number) {
                    let wanted = match item.kind {
                        Kind::Kernel => format!("{}.kd", item.symbol),
                        Kind::Variable | Kind::Managed => item.symbol.clone(),
                    };
                    assert!(
                        exported.contains(&wanted),
                        "`{wanted}` is registered, but for {} its bundle has {exported:?}",
                        code.arch
                    );
                }
            }
        }
    }
}
