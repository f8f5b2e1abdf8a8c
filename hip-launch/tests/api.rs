//! The released interface. A line that stops compiling is a break for users; add lines, never edit them.

use std::ffi::c_void;
use std::fmt::Debug;
use std::time::Duration;

use hip_launch::*;

type Fallible<T> = Result<T, Error>;

fn is_shared<T: Debug + Send + Sync + 'static>() {}
fn is_plain<T: Copy + Debug + Default + PartialEq>() {}
fn is_element<T: Element>() {}
fn is_error<T: std::error::Error + Clone + Eq>() {}
fn reads<T>(_: Option<impl ConstPointer<T>>) {}
fn writes<T>(_: Option<impl MutPointer<T>>) {}

#[test]
fn every_released_item_keeps_its_type() {
    is_shared::<(
        Buffer<*const u8>,
        Device,
        Stream,
        Event,
        Error,
        ErrorKind,
        LeftOut,
    )>();
    is_plain::<(Half, BFloat16, Padding<3>)>();
    is_element::<[*mut [bool; 2]; 3]>();
    is_error::<Error>();
    reads::<f32>(None::<&Buffer<f32>>);
    reads::<c_void>(None::<&Buffer<f32>>);
    reads::<f32>(None::<*const f32>);
    writes::<f32>(None::<&mut Buffer<f32>>);
    writes::<f32>(None::<*mut f32>);

    let _: fn(&[u8]) -> Fallible<Buffer<u8>> = Buffer::from_slice;
    let _: fn(usize) -> Fallible<Buffer<u8>> = Buffer::zeroed;
    let _: fn(&Buffer<u8>) -> Fallible<Vec<u8>> = Buffer::to_vec;
    let _: fn(&mut Buffer<u8>, &[u8]) -> Fallible<()> = Buffer::copy_from_slice;
    let _ = |it: &mut Buffer<u8>| -> (usize, bool, Device, *const u8, *mut u8) {
        (
            it.len(),
            it.is_empty(),
            it.device(),
            it.as_ptr(),
            it.as_mut_ptr(),
        )
    };
    let _ = || -> Fallible<(usize, String, &str)> {
        let device = Device::new(Device::count()? - Device::current()?.index())?;
        device.set_current().and(device.synchronize())?;
        Ok((device.index(), device.name()?, device.arch()))
    };
    let _ = || -> Fallible<(Duration, *mut c_void, *mut c_void)> {
        let (stream, start) = (Stream::new()?, Event::record()?);
        stream
            .wait(&start)
            .and(stream.synchronize())
            .and(start.synchronize())?;
        let taken = stream.record()?.duration_since(&start)?;
        Ok((taken, start.as_raw(), stream.as_raw_stream()))
    };
    let _ = |it: &Variable<u8>| -> Fallible<(*const u8, *mut u8)> {
        it.write(&ConstVariable::read(it)?)?;
        it.write(&*it.read_boxed()?)?;
        Ok((it.as_ptr()?, it.as_mut_ptr()?))
    };
    let _ = |it: &Error| -> (ErrorKind, Option<i32>) { (it.kind(), it.code()) };
    let _ = {
        use ErrorKind::*;
        [
            NoRuntime,
            NoDevice,
            NotBuiltForGpu,
            InvalidArgument,
            InvalidValue,
            Runtime,
        ]
    };
    let stream: *mut c_void = std::ptr::null_mut();
    let _ = Launch::new((1u32, 2usize, 3), (4i64, 5u8))
        .shared_bytes(6)
        .stream(&stream);

    assert_eq!(Half::from_bits(Half::from_f32(1.5).to_bits()).to_f32(), 1.5);
    assert_eq!(
        f32::from(BFloat16::from_bits(BFloat16::from_f32(1.5).to_bits())),
        1.5
    );
}
