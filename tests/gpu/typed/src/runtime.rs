//! What hip-launch has beside launches, and what a launch costs.

use std::ffi::c_int;
use std::time::Instant;

use hip_launch::{Buffer, Device, Error, ErrorKind, Event, Launch, Stream};

use crate::library::{count_up, fill_privately, twice_mut_i32};

unsafe extern "C" {
    fn launch_count_up(count: *mut u32) -> c_int;
}

pub fn check() -> Result<(), Error> {
    let (first, second, one) = (Stream::new()?, Stream::new()?, Launch::new(1, 1));
    let (mut value, start) = (Buffer::zeroed(1)?, Event::record()?);
    // SAFETY: each kernel writes one value, and the event orders them.
    unsafe {
        fill_privately(one.stream(&first), &mut value, 21)?;
        second.wait(&first.record()?)?;
        twice_mut_i32(one.stream(&second), &mut value)?;
    }
    let end = second.record()?;
    assert_eq!(value.to_vec()?, [42]);
    assert!(end.duration_since(&start)?.as_secs() < 600);

    let mut count = Buffer::zeroed(1)?;
    std::thread::scope(|scope| {
        // SAFETY: it writes one value. This thread has made no call of the runtime before.
        let launch = scope.spawn(|| unsafe { count_up(Launch::new(1, 1), &mut count) });
        launch.join().unwrap()
    })?;
    // SAFETY: the same kernel, by `<<<>>>`.
    assert_eq!(unsafe { launch_count_up(count.as_mut_ptr()) }, 0);
    assert_eq!(count.to_vec()?, [2]);

    // SAFETY: neither launch starts.
    let (empty, huge) = unsafe {
        (
            count_up(Launch::new(0, 1), &mut count).unwrap_err(),
            count_up(Launch::new(1, 100_000), &mut count).unwrap_err(),
        )
    };
    assert_eq!(empty.kind(), ErrorKind::InvalidArgument);
    assert!(huge.to_string().starts_with("cannot launch `count_up`: "));
    assert!(huge.code().is_some());
    let mismatch = count.copy_from_slice(&[1, 2]).unwrap_err();
    assert_eq!(mismatch.kind(), ErrorKind::InvalidArgument);
    assert!(Buffer::<u64>::zeroed(usize::MAX).is_err());
    assert_eq!(Buffer::<u8>::zeroed(0)?.to_vec()?, []);
    assert_eq!(count.to_vec()?, [2]);
    Ok(())
}

/// Prints the median time of a launch through a binding and by `<<<>>>`, from alternating batches.
pub fn time_launches() -> Result<(), Error> {
    const BATCHES: usize = 301;
    const LAUNCHES: u32 = 500;
    let (device, mut count) = (Device::current()?, Buffer::zeroed(1)?);
    let mut times = [Vec::new(), Vec::new()];
    for batch in 0..2 * BATCHES {
        let start = Instant::now();
        for _ in 0..LAUNCHES {
            // SAFETY: it writes one value.
            match batch % 2 {
                0 => unsafe { count_up(Launch::new(1, 1), &mut count)? },
                _ => assert_eq!(unsafe { launch_count_up(count.as_mut_ptr()) }, 0),
            }
        }
        times[batch % 2].push(start.elapsed() / LAUNCHES);
        device.synchronize()?;
    }
    assert_eq!(count.to_vec()?, [2 * BATCHES as u32 * LAUNCHES]);
    let [typed, by_hand] = times.map(|mut times| {
        times.sort();
        times[BATCHES / 2]
    });
    let ratio = typed.as_secs_f64() / by_hand.as_secs_f64();
    println!("binding {typed:?}, <<<>>> {by_hand:?}, ratio {ratio:.3}");
    Ok(())
}
