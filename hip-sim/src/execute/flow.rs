//! Control flow: branches, calls, barriers, waits and messages.

use super::action::{Action, Stop, action, on_wave};
use super::fault::Cause;
use super::value::{Type, Uniform};
use super::wave::{Call, Wave};
use crate::decode::operand::{M0, Operand, VCC};
use crate::decode::scalar::Scalar;
use crate::device::{self, events};

const MSG_INTERRUPT: u16 = 1;
const MSG_DEALLOC_VGPRS: u16 = 3;
const MSG_RTN_GET_REALTIME: i64 = 131;
const LLVM_DEBUG_TRAP: u16 = 3;
/// The ID of the block's own barrier on gfx12.
const WORKGROUP_BARRIER: i16 = -1;

/// Instructions that change only how fast a program runs.
const HINTS: [&str; 15] = [
    "s_clause",
    "s_decperflevel",
    "s_delay_alu",
    "s_icache_inv",
    "s_incperflevel",
    "s_inst_prefetch",
    "s_nop",
    "s_set_inst_prefetch_distance",
    "s_setprio",
    "s_ttracedata",
    "s_ttracedata_imm",
    "s_version",
    "s_wait_alu",
    "s_waitcnt_depctr",
    "s_wakeup",
];

pub fn bind(mnemonic: &str, s: &Scalar) -> Option<Action> {
    let (destination, immediate) = (s.destination, s.immediate);
    let source = Uniform::new(s.sources[0], Type::U64)?;
    match mnemonic {
        "s_endpgm" => action(|_, _| Err(Stop::End)),
        "s_branch" => branch(s, |_| true),
        "s_cbranch_scc0" => branch(s, |wave| !wave.scc()),
        "s_cbranch_scc1" => branch(s, Wave::scc),
        "s_cbranch_vccz" => branch(s, |wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch(s, |wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch(s, |wave| wave.exec() == 0),
        "s_cbranch_execnz" => branch(s, |wave| wave.exec() != 0),
        "s_getpc_b64" => on_wave(move |wave| wave.set_pair(destination, wave.pc)),
        "s_setpc_b64" => on_wave(move |wave| {
            wave.pc = source.read(wave);
            // Long branches and tail calls use this instruction too.
            if wave.calls.last().map(|call| call.return_address) == Some(wave.pc) {
                wave.calls.pop();
            }
        }),
        "s_swappc_b64" => call(s, move |wave| source.read(wave)),
        "s_call_b64" => call(s, move |wave| target(wave, immediate)),

        "s_barrier" => action(|wave, _| {
            wave.barrier_signals += 1;
            wait_at_barrier(wave)
        }),
        "s_barrier_signal" if s.sources[0] == Operand::Integer(WORKGROUP_BARRIER.into()) => {
            on_wave(|wave| wave.barrier_signals += 1)
        }
        "s_barrier_wait" if immediate as i16 == WORKGROUP_BARRIER => {
            action(|wave, _| wait_at_barrier(wave))
        }
        "s_sleep" | "s_sleep_var" => action(|_, _| Err(Stop::Sleep)),

        // With no debugger attached, a debug trap does nothing.
        "s_trap" if immediate == LLVM_DEBUG_TRAP => on_wave(|_| {}),
        "s_trap" => action(|_, _| Err(Stop::fault(Cause::Trap))),
        "s_code_end" => action(|wave, _| Err(Stop::fault(Cause::WildJump(wave.pc - 4)))),
        // A host call, such as printf's, wakes the runtime's listener this way.
        "s_sendmsg" if immediate == MSG_INTERRUPT => on_wave(|wave| events::set(wave.sgpr(M0))),
        "s_sendmsg" if immediate == MSG_DEALLOC_VGPRS => on_wave(|_| {}),
        "s_sendmsg_rtn_b32" if s.sources[0] == Operand::Integer(MSG_RTN_GET_REALTIME) => {
            on_wave(move |wave| wave.set_sgpr(destination, device::wall_clock() as u32))
        }
        "s_sendmsg_rtn_b64" if s.sources[0] == Operand::Integer(MSG_RTN_GET_REALTIME) => {
            on_wave(move |wave| wave.set_pair(destination, device::wall_clock()))
        }

        _ if HINTS.contains(&mnemonic) => on_wave(|_| {}),
        _ if mnemonic.starts_with("s_wait") => action(|_, block| {
            block.wait_for_memory();
            Ok(())
        }),
        _ => None,
    }
}

/// Where a branch leads. Its distance is a signed number of words.
fn target(wave: &Wave, distance: u16) -> u64 {
    wave.pc.wrapping_add_signed(4 * i64::from(distance as i16))
}

fn branch(s: &Scalar, is_taken: impl Fn(&Wave) -> bool + Send + Sync + 'static) -> Option<Action> {
    let distance = s.immediate;
    on_wave(move |wave| {
        if is_taken(wave) {
            wave.pc = target(wave, distance);
        }
    })
}

fn call(s: &Scalar, callee: impl Fn(&Wave) -> u64 + Send + Sync + 'static) -> Option<Action> {
    let link = s.destination;
    on_wave(move |wave| {
        let (callee, return_address, lanes) = (callee(wave), wave.pc, wave.exec());
        wave.set_pair(link, return_address);
        wave.calls.push(Call {
            return_address,
            lanes,
        });
        wave.pc = callee;
    })
}

fn wait_at_barrier(wave: &mut Wave) -> Result<(), Stop> {
    wave.barrier_waits += 1;
    Err(Stop::Barrier)
}
