//! The checks that any build of the kernels must pass.

/// Defines `check` in a module that has the bindings.
macro_rules! check_types {
    () => {
        use hip_launch::{Buffer, Error, ErrorKind, Launch};

        pub(crate) fn check() -> Result<(), Error> {
            let one = Launch::new(1, 1);
            // SAFETY: each kernel has one thread, and buffers as long as what it writes.
            unsafe {
                check_numbers(one)?;
                check_records(one)?;
                check_pointers(one)?;
                check_variables(one)?;
                check_names(one)
            }
        }

        unsafe fn check_numbers(one: Launch) -> Result<(), Error> {
            let (mut out, big) = (Buffer::zeroed(12)?, 1 << 40);
            unsafe {
                numbers(
                    one,
                    -1,
                    200,
                    -300,
                    60_000,
                    -5,
                    1 << 31,
                    -big,
                    1 << 63,
                    9,
                    0.5,
                    -0.25,
                    true,
                    &mut out,
                )?
            };
            let (g, h) = (-big as f64, 2f64.powi(63));
            let expected = [
                -1.0,
                200.0,
                -300.0,
                60_000.0,
                -5.0,
                2f64.powi(31),
                g,
                h,
                9.0,
                0.5,
                -0.25,
                1.0,
            ];
            assert_eq!(out.to_vec()?, expected);

            let (mut next, mut is_top) = (Buffer::zeroed(1)?, Buffer::zeroed(1)?);
            unsafe {
                enums(
                    one,
                    Plain::kSecond,
                    Small::kLow,
                    Wide::kTop,
                    &mut next,
                    &mut is_top,
                )?
            };
            assert_eq!((next.to_vec()?[0], is_top.to_vec()?[0]), (Small(-93), true));

            let (a, b) = (
                uchar2 { x: 3, y: 200 },
                float3 {
                    x: 1.0,
                    y: 2.0,
                    z: 4.0,
                },
            );
            let (c, d) = (
                int4 {
                    x: 1,
                    y: 2,
                    z: 3,
                    w: 9,
                },
                double2 { x: 1.5, y: 4.0 },
            );
            let mut out = Buffer::zeroed(2)?;
            unsafe { vectors(one, a, b, c, d, &mut out)? };
            assert_eq!(
                out.to_vec()?[1],
                float4 {
                    x: 600.0,
                    y: 5.0,
                    z: -7.0,
                    w: 6.0
                }
            );

            #[cfg(feature = "halves")]
            {
                use hip_launch::{BFloat16, Half};
                let [a, x, y] = [1.5, -2.0, 0.25].map(Half::from_f32);
                let (mut sum, mut product) = (Buffer::zeroed(1)?, Buffer::zeroed(1)?);
                unsafe {
                    halves(
                        one,
                        a,
                        half2 { x, y },
                        BFloat16::from_f32(3.0),
                        &mut sum,
                        &mut product,
                    )?
                };
                assert_eq!(
                    (sum.to_vec()?[0].to_f32(), product.to_vec()?[0].to_f32()),
                    (1.75, -6.0)
                );
            }
            Ok(())
        }

        unsafe fn check_records(one: Launch) -> Result<(), Error> {
            let (factors, mut out) = (Buffer::from_slice(&[1.0, 20.0])?, Buffer::zeroed(1)?);
            let mut shape = Shape {
                tag: 300,
                corners: [Point { x: 1.0, y: 2.0 }, Point { x: 3.0, y: 4.0 }],
                grid: [[1, 2, 3], [4, 5, 6]],
                is_closed: false,
                weights: factors.as_ptr(),
                colour: Shape_colour { red: 7, green: 8 },
            };
            unsafe { grow(one, 3, shape, &mut out)? };
            (shape.tag, shape.corners[1].y, shape.grid[1][2]) = (303, 24.0, 8);
            (shape.is_closed, shape.colour.green) = (true, 15);
            assert_eq!(out.to_vec()?, [shape]);

            assert_eq!(
                [align_of::<Line>(), align_of::<Tight>(), size_of::<Tight>()],
                [64, 1, 9]
            );
            let line = |first, second| Line {
                first,
                second,
                ..Line::default()
            };
            let (mut lines, mut tights) = (Buffer::zeroed(2)?, Buffer::zeroed(2)?);
            unsafe {
                layouts(
                    one,
                    1,
                    line(2, 3),
                    Tight {
                        kind: 4,
                        value: 5 << 56,
                    },
                    &mut lines,
                    &mut tights,
                )?
            };
            assert_eq!(lines.to_vec()?, [line(0, 0), line(3, 4)]);
            assert_eq!(
                tights.to_vec()?[1],
                Tight {
                    kind: 5,
                    value: (5 << 56) + 1
                }
            );

            let (unnamed_0, mut out) = (Tagged_unnamed_0 { part: 2.5 }, Buffer::zeroed(2)?);
            unsafe {
                unions(
                    one,
                    Word { number: 1.0 },
                    Tagged { kind: 1, unnamed_0 },
                    &mut out,
                )?
            };
            let out = out.to_vec()?;
            assert_eq!(unsafe { (out[0].bits, out[1].number) }, (0x3f, 2.5));
            Ok(())
        }

        unsafe fn check_pointers(one: Launch) -> Result<(), Error> {
            let last = Buffer::from_slice(&[Link {
                value: 20,
                next: std::ptr::null(),
            }])?;
            let first = Buffer::from_slice(&[Link {
                value: 1,
                next: last.as_ptr(),
            }])?;
            let (extra, mut total) = (Buffer::from_slice(&[300])?, Buffer::zeroed(1)?);
            let totals = Buffer::from_slice(&[total.as_mut_ptr()])?;
            unsafe { follow(one, first.as_ptr(), &extra, &totals)? };
            assert_eq!(total.to_vec()?, [321]);

            let mut values = Buffer::from_slice(&Vec::from_iter(0..24))?;
            let launch = Launch::new((2, 1, 2), (3, 2)).shared_bytes(6 * 4);
            unsafe { reverse_in_block(launch, &mut values)? };
            assert_eq!(
                values.to_vec()?,
                Vec::from_iter((0..24).map(|it| it / 6 * 6 + 5 - it % 6))
            );
            Ok(())
        }

        unsafe fn check_variables(one: Launch) -> Result<(), Error> {
            weights.write(&[0.5, 0.25])?;
            let mut out = Buffer::zeroed(1)?;
            unsafe { weigh(one, &mut out)? };
            assert_eq!((out.to_vec()?[0], limit.read()?), (1.0, 40));
            assert_eq!(origin.read()?, Point { x: 1.0, y: 42.0 });

            assert_eq!(flag.read(), Ok(false));
            unsafe { spoil_flag(one)? };
            assert_eq!(
                flag.read().map_err(|it| it.kind()),
                Err(ErrorKind::InvalidValue)
            );
            Ok(())
        }

        unsafe fn check_names(one: Launch) -> Result<(), Error> {
            let (mut float, mut long, mut int) =
                (Buffer::zeroed(1)?, Buffer::zeroed(1)?, Buffer::zeroed(1)?);
            let row = algebra::Row_float_3 {
                items: [1.0, 2.0, 4.0],
            };
            unsafe {
                sum_f32x3(one, row, &mut float)?;
                twice_mut_f32(one, &mut float)?;
                sum_i64x2(
                    one,
                    algebra::Row_long_2 {
                        items: [1 << 40, -1],
                    },
                    &mut long,
                )?;
                unmangled(one, 0, &mut int)?;
                twice_mut_i32(one, &mut int)?;
            }
            assert_eq!(
                (float.to_vec()?[0], long.to_vec()?[0]),
                (14.0, (1 << 40) - 1)
            );
            assert_eq!(int.to_vec()?, [10]);

            algebra::r#impl::calls.write(&50_000)?;
            unsafe { algebra::r#impl::r#match(one, 1, 2, 3, 4, row, &mut int)? };
            assert_eq!(int.to_vec()?, [54_326]);
            Ok(())
        }
    };
}
