//! The macros of generated code, which keep it short. Only `include_kernels!` is for people.

/// Includes the bindings of the library or modules of this name, as items of the current module.
#[macro_export]
macro_rules! include_kernels {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".bindings.rs"));
    };
}

/// Defines an arch list.
#[doc(hidden)]
#[macro_export]
macro_rules! archs {
    ($name:ident, $built:expr, $generic_members:expr) => {
        pub(super) const $name: $crate::generated::Archs = $crate::generated::Archs {
            built: &$built,
            generic_members: &$generic_members,
        };
    };
}

/// Defines the code of a linked library.
#[doc(hidden)]
#[macro_export]
macro_rules! library {
    ($name:ident, Amd, $archs:ident) => {
        $crate::library!($name, Amd, $archs, "hip");
    };
    ($name:ident, Nvidia, $archs:ident) => {
        $crate::library!($name, Nvidia, $archs, "cuda");
    };
    ($name:ident, $platform:ident, $archs:ident, $prefix:literal) => {
        pub(super) static $name: $crate::generated::Code = {
            // As statics, they cannot clash with the crate's own declarations of these functions.
            unsafe extern "C" {
                #[link_name = concat!($prefix, "LaunchKernel")]
                static LAUNCH: u8;
                #[link_name = concat!($prefix, "GetSymbolAddress")]
                static ADDRESS: u8;
                #[link_name = concat!($prefix, "GetErrorString")]
                static TEXT: u8;
            }
            let calls = [&raw const LAUNCH, &raw const ADDRESS, &raw const TEXT];
            // SAFETY: those are the three functions.
            unsafe {
                $crate::generated::Code::linked(
                    $crate::generated::Platform::$platform,
                    $archs,
                    calls,
                )
            }
        };
        $crate::announce!($name);
    };
}

/// Defines the code of the module at a path, or without one that of a run which has built nothing.
#[doc(hidden)]
#[macro_export]
macro_rules! module {
    ($name:ident, $platform:ident) => {
        // SAFETY: a module may be empty.
        pub(super) static $name: $crate::generated::Code =
            unsafe { $crate::generated::Code::module($crate::generated::Platform::$platform, &[]) };
    };
    ($name:ident, $platform:ident, $path:literal) => {
        pub(super) static $name: $crate::generated::Code = {
            static BYTES: &$crate::generated::Aligned<[u8]> =
                &$crate::generated::Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $path)));
            // SAFETY: hip-build has written that file.
            unsafe {
                $crate::generated::Code::module($crate::generated::Platform::$platform, &BYTES.0)
            }
        };
        $crate::announce!($name);
    };
}

/// Makes code known before `main`, so that the first `Buffer` is of its vendor.
#[doc(hidden)]
#[macro_export]
macro_rules! announce {
    ($code:ident) => {
        const _: () = {
            extern "C" fn announce() {
                $code.announce();
            }
            #[used]
            #[unsafe(link_section = ".init_array")]
            static AT_START: extern "C" fn() = announce;
        };
    };
}

/// Makes a `Symbol`. In a library, a host symbol stands for it, or a host function returns what does.
#[doc(hidden)]
#[macro_export]
macro_rules! symbol {
    ($name:literal, $mangled:literal, $code:path, $archs:path $(, $form:tt $host:literal)?) => {
        $crate::generated::Symbol {
            name: $name,
            code: &$code,
            archs: $archs,
            mangled: $mangled,
            host: || $crate::symbol!($($form $host)?),
        }
    };
    () => {
        ::core::ptr::null()
    };
    (static $host:literal) => {{
        unsafe extern "C" {
            #[link_name = $host]
            static HOST: ::core::primitive::u8;
        }
        &raw const HOST
    }};
    (fn $host:literal) => {{
        unsafe extern "C" {
            #[link_name = $host]
            safe fn host() -> *const ::core::primitive::u8;
        }
        host()
    }};
}

/// Launches a kernel. It is as unsafe as `Kernel::launch`.
#[doc(hidden)]
#[macro_export]
macro_rules! launch {
    ($symbol:expr, $launch:ident, [$($argument:ident),*]) => {
        $crate::generated::Kernel::launch(
            {
                static KERNEL: $crate::generated::Kernel = $crate::generated::Kernel::new($symbol);
                &KERNEL
            },
            &$launch,
            &mut [$($crate::generated::argument(&$argument)),*],
        )
    };
}

/// Implements `Element` and `Default` for a generated type. A struct's fields are all listed, unless
/// any bytes are values of them. A parameter cannot have the name of one of the module's statics, so
/// these have names that C++ reserves.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_element {
    (union $name:ident) => {
        $crate::impl_element!(struct $name {});

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, __hip_launch_out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __hip_launch_out.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
    (struct $name:ident { $($field:ident: $kind:ty),* }) => {
        // SAFETY: it is valid if each field is.
        unsafe impl $crate::Element for $name {
            const NEEDS_CHECK: bool = false $(|| <$kind as $crate::Element>::NEEDS_CHECK)*;

            unsafe fn is_valid(__hip_launch_value: *const Self) -> bool {
                // SAFETY: each field is inside the value, whose bytes are initialised.
                true $(&& unsafe {
                    <$kind as $crate::Element>::is_valid(&raw const (*__hip_launch_value).$field)
                })*
            }
        }

        impl ::core::default::Default for $name {
            /// Returns the value whose bytes are all zero.
            fn default() -> Self {
                // SAFETY: zeros are a value of every type that bindings have.
                unsafe { ::core::mem::zeroed() }
            }
        }
    };
}
