//! The words are what LLVM's assembler makes of the instruction in each comment.

use super::memory::{Address, Buffer, Memory};
use super::operand::Operand::{Float, Integer, Literal, Sgpr, Vgpr};
use super::operand::{AGPR0, DISCARD, M0};
use super::vector::{DppPattern, Field, Vector};
use super::{Decoder, Fields, Undecodable};
use crate::gpu::Isa::{self, Gfx90a, Gfx900, Gfx1030, Gfx1100, Gfx1200};

/// Decodes an instruction, which must take just these words and no fewer.
fn decode(isa: Isa, words: &[u32]) -> (&'static str, Fields) {
    let decoder = Decoder::new(isa);
    let instruction = decoder.decode(&[words, &[0xbf80_0000]].concat()).unwrap();
    assert_eq!(usize::from(instruction.size), 4 * words.len());
    let cut_short = decoder.decode(&words[..words.len() - 1]);
    assert_eq!(cut_short, Err(Undecodable::Illegal));
    (instruction.mnemonic, instruction.fields)
}

/// The fields of an instruction that is encoded in this way.
macro_rules! fields {
    ($variant:ident, $isa:expr, $words:expr) => {
        match decode($isa, $words) {
            (_, Fields::$variant(fields)) => fields,
            other => panic!("{other:?} is no {}", stringify!($variant)),
        }
    };
}

/// One instruction's words on gfx9, gfx10, gfx11 and gfx12.
fn generations(words: [&[u32]; 4]) -> impl Iterator<Item = (Isa, &[u32])> {
    [Gfx900, Gfx1030, Gfx1100, Gfx1200].into_iter().zip(words)
}

#[test]
fn m0_has_one_number_on_every_generation() {
    // s_mov_b32 m0, 0x12345
    for (isa, word) in [
        (Gfx900, 0xbefc00ff),
        (Gfx1030, 0xbefc03ff),
        (Gfx1100, 0xbefd00ff),
    ] {
        assert_eq!(decode(isa, &[word, 0x12345]).0, "s_mov_b32");
        let s = fields!(Scalar, isa, &[word, 0x12345]);
        assert_eq!((s.destination, s.sources[0]), (M0, Literal(0x12345)));
    }
}

#[test]
fn a_short_constant_is_extended_as_its_instruction_compares() {
    // s_cmpk_lt_u32 s1, 0x8000, and the same with i32
    for (word, value) in [(0xb6018000, 0x8000), (0xb3018000, -0x8000)] {
        let s = fields!(Scalar, Gfx900, &[word]);
        assert_eq!(s.sources[..2], [Sgpr(1), Integer(value)]);
    }
}

#[test]
fn offsets_are_signed_at_every_width() {
    // s_load_dwordx2 s[4:5], s[6:7], -8
    for (isa, words) in generations([
        &[0xc0060103, 0x001ffff8],
        &[0xf4040103, 0xfa1ffff8],
        &[0xf4040103, 0xf81ffff8],
        &[0xf4002103, 0xf8fffff8],
    ]) {
        let s = fields!(ScalarMemory, isa, words);
        assert_eq!(
            (s.data, s.base, s.register_offset, s.offset),
            (4, 6, Integer(0), -8)
        );
    }
    // global_load_dword v1, v2, s[4:5] offset:-16
    for (isa, words) in generations([
        &[0xdc509ff0, 0x01040002],
        &[0xdc308ff0, 0x01040002],
        &[0xdc521ff0, 0x01040002],
        &[0xee050004, 0x00000001, 0xfffff002],
    ]) {
        let (m, lane, base) = (fields!(Memory, isa, words), 2, Some(4));
        assert_eq!(
            (m.destination, m.address, m.offset),
            (1, Address::Global { lane, base }, -16)
        );
    }
}

#[test]
fn an_address_has_only_the_registers_that_it_names() {
    // scratch_store_dword off, v3, s2 offset:20
    for (isa, words) in generations([
        &[0xdc704014, 0x00020300],
        &[0xdc704014, 0x00020300],
        &[0xdc690014, 0x00020300],
        &[0xed068002, 0x01800000, 0x00001400],
    ]) {
        let (m, lane, base) = (fields!(Memory, isa, words), None, Some(2));
        assert_eq!(
            (m.data, m.address, m.offset),
            (3, Address::Scratch { lane, base }, 20)
        );
    }
    // global_atomic_add v1, v[2:3], v4, off glc
    for (isa, words) in generations([
        &[0xdd098000, 0x017f0402],
        &[0xdcc98000, 0x017d0402],
        &[0xdcd64000, 0x017c0402],
        &[0xee0d407c, 0x02100001, 0x00000002],
    ]) {
        let (m, lane, base) = (fields!(Memory, isa, words), 2, None);
        assert_eq!(m.address, Address::Global { lane, base });
        assert_eq!((m.destination, m.data, m.returns), (1, 4, true));
    }
    // buffer_load_dword v1, v[2:3], s[8:11], s5 idxen offen offset:12
    for (isa, words) in generations([
        &[0xe050300c, 0x05020102],
        &[0xe030300c, 0x05020102],
        &[0xe050000c, 0x05c20102],
        &[0xc4050005, 0xc0801001, 0x00000c02],
    ]) {
        let m = fields!(Memory, isa, words);
        let buffer = Buffer {
            descriptor: 8,
            index: Some(2),
            lane_offset: Some(3),
            wave_offset: Sgpr(5),
        };
        assert_eq!(
            (m.destination, m.address, m.offset),
            (1, Address::Buffer(buffer), 12)
        );
    }
}

#[test]
fn data_may_be_in_two_registers_or_in_an_accumulator() {
    // ds_write2_b32 v1, v2, v3 offset0:4 offset1:5
    for (isa, word) in [(Gfx900, 0xd81c0504), (Gfx1200, 0xd8380504)] {
        let m: Memory = fields!(Memory, isa, &[word, 0x00030201]);
        assert_eq!(
            (m.address, m.data, m.second_data, m.offset),
            (Address::Lds(1), 2, 3, 0x504)
        );
    }
    // global_load_dword a1, v[2:3], off
    let m = fields!(Memory, Gfx90a, &[0xdc508000, 0x01ff0002]);
    assert_eq!(m.destination, AGPR0 + 1);
}

#[test]
fn modifiers_go_to_their_sources() {
    // v_fma_f32 v1, -v2, |s3|, 0.5 clamp
    for (isa, word) in [
        (Gfx900, 0xd1cb8201),
        (Gfx1030, 0xd54b8201),
        (Gfx1200, 0xd6138201),
    ] {
        let v: Vector = fields!(Vector, isa, &[word, 0x23c00702]);
        assert_eq!(
            (v.destination, v.sources),
            (Vgpr(1), [Vgpr(2), Sgpr(3), Float(0.5)])
        );
        assert_eq!((v.neg, v.abs, v.clamp), (1, 2, true));
    }
    // v_pk_add_f16 v1, v2, v3 op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[0,1] neg_hi:[1,0]
    let v = fields!(Vector, Gfx90a, &[0xd38f4901, 0x50020702]);
    assert_eq!([v.op_sel, v.op_sel_hi & 3, v.neg, v.abs], [1, 2, 2, 1]);
}

#[test]
fn a_mask_goes_where_its_encoding_says() {
    // v_add_co_u32 v1, s[4:5], v2, v3
    let v = fields!(Vector, Gfx900, &[0xd1190401, 0x00020702]);
    assert_eq!((v.mask_destination, v.abs), (4, 0));
    // v_cmpx_lt_f32 v1, v2
    assert_eq!(
        fields!(Vector, Gfx1030, &[0x7c220501]).mask_destination,
        DISCARD
    );
}

#[test]
fn implicit_sources_share_one_literal() {
    let ten = Literal(0x41200000);
    // v_fmamk_f32 v1, v2, 10.0, v3
    let v = fields!(Vector, Gfx1030, &[0x58020702, 0x41200000]);
    assert_eq!(v.sources, [Vgpr(2), ten, Vgpr(3)]);
    // v_dual_fmaak_f32 v1, v2, v3, 10.0 :: v_dual_fmac_f32 v4, 10.0, v6
    let [x, y] = *fields!(Dual, Gfx1100, &[0xc8400702, 0x01040cff, 0x41200000]);
    assert_eq!(
        (x.0, x.1.sources),
        ("v_dual_fmaak_f32", [Vgpr(2), Vgpr(3), ten])
    );
    assert_eq!(
        (y.0, y.1.sources),
        ("v_dual_fmac_f32", [ten, Vgpr(6), Vgpr(4)])
    );
}

#[test]
fn a_second_word_selects_bytes_or_lanes() {
    // v_add_u32_sdwa v1, sext(v2), s3 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2
    let v = fields!(Vector, Gfx900, &[0x680206f9, 0x860a1502]);
    let (sdwa, shift) = (v.sdwa.unwrap(), 16);
    let field = |width, is_signed| {
        Some(Field {
            shift,
            width,
            is_signed,
        })
    };
    assert_eq!(v.sources[..2], [Vgpr(2), Sgpr(3)]);
    assert_eq!(sdwa.sources, [field(8, true), None]);
    assert_eq!(
        (sdwa.destination, sdwa.preserves_rest),
        (field(16, false), true)
    );
    // v_mov_b32_dpp v1, v2 wave_shl:1 row_mask:5 bank_mask:3 bound_ctrl:1
    let dpp = fields!(Vector, Gfx900, &[0x7e0202fa, 0x53093002])
        .dpp
        .unwrap();
    assert_eq!(dpp.pattern, DppPattern::Control(0x130));
    assert_eq!((dpp.row_mask, dpp.bank_mask, dpp.bound_ctrl), (5, 3, true));
}

#[test]
fn what_only_another_generation_has_is_illegal() {
    let others: [(Isa, &[u32]); 4] = [
        // wave_shl:1, row_xmask:1, SDWA and a dual instruction
        (Gfx1030, &[0x7e0202fa, 0x53093002]),
        (Gfx90a, &[0x7e0202fa, 0xff016102]),
        (Gfx1100, &[0x4a0206f9, 0x860a1502]),
        (Gfx1030, &[0xc8400702, 0x01040cff, 0x41200000]),
    ];
    for (isa, words) in others {
        assert_eq!(Decoder::new(isa).decode(words), Err(Undecodable::Illegal));
    }
}

#[test]
fn what_the_simulator_lacks_is_not_called_illegal() {
    // buffer_load_dword v[1:2], off, s[8:11], s5 tfe
    let with_status = generations([
        &[0xe0500000, 0x05820100],
        &[0xe0300000, 0x05820100],
        &[0xe0500000, 0x05220100],
        &[0xc4450005, 0x00801001, 0],
    ]);
    // image_load, and ds_add_u32 v1, v2 gds
    let others: [(Isa, &[u32]); 2] = [(Gfx900, &[0xf0000100, 0]), (Gfx900, &[0xd8010000, 0x201])];
    for (isa, words) in with_status.chain(others) {
        let decoded = Decoder::new(isa).decode(words);
        assert!(
            matches!(decoded, Err(Undecodable::Unsupported(_))),
            "{decoded:?}"
        );
    }
}
