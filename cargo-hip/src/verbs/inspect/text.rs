//! The text output of `cargo hip inspect`.

use hip_toolchain::Result;

use super::inspection::{Inspection, Kernel};
use crate::binary::archs::summary::{self, ArchTotal};
use crate::binary::code::metadata::{Argument, Resources};
use crate::binary::container::{Binary, Form};
use crate::binary::names;
use crate::output::{HEADING, Output, WARNING, table};
use crate::units::{byte_size, count};

const BAR_COLUMNS: usize = 20;

pub fn print(inspection: &Inspection<'_>, out: &Output) -> Result<()> {
    let Inspection { args, binary, .. } = inspection;
    if args.entries {
        return print_entries(inspection, out);
    }
    let totals = summary::by_arch(binary)?;
    let name = names::escaped(args.file.as_str());
    out.line(format_args!(
        "{HEADING}{name}{HEADING:#}: {}",
        overview(binary)
    ))?;
    binary.kpack.iter().try_for_each(|kpack| out.line(kpack))?;
    if !totals.is_empty() {
        out.print(format_args!("\n{}", totals_table(&totals)))?;
    }
    if inspection.wants_details() {
        print_kernels(inspection, out)?;
    }
    Ok(())
}

fn overview(binary: &Binary<'_>) -> String {
    let file = format!(
        "{} of {}",
        binary.kind,
        byte_size(binary.bytes.len() as u64)
    );
    let bundles = &binary.bundles;
    if bundles.is_empty() {
        return format!("{file}, with no GPU code");
    }
    let stored = bundles.iter().map(|bundle| match &bundle.form {
        Form::Rdc(images) => images.iter().map(|image| image.bytes.len() as u64).sum(),
        _ => bundle.bytes.len() as u64,
    });
    let is_compressed = |form: &Form| matches!(form, Form::Compressed(_));
    let compressed = match bundles.iter().filter(|b| is_compressed(&b.form)).count() {
        0 => String::new(),
        all if all == bundles.len() => ", compressed".to_owned(),
        some => format!(", {some} of them compressed"),
    };
    let (size, bundles) = (byte_size(stored.sum()), count(bundles.len(), "bundle"));
    format!("{file}, with {size} of GPU code in {bundles}{compressed}")
}

fn totals_table(totals: &[ArchTotal]) -> String {
    let largest = totals.iter().map(|total| total.size).max().unwrap_or(0);
    let heading = ["ARCH", "CODE", "BUNDLES", "KERNELS", "SIZE", ""];
    let rows = totals.iter().map(|total| {
        let versions = total.code_object_versions.iter().map(|v| format!(" v{v}"));
        let role = if total.relocatable {
            ", relocatable"
        } else {
            ""
        };
        vec![
            total.arch.clone(),
            format!("{}{}{role}", total.format, versions.collect::<String>()),
            total.entries.to_string(),
            total.kernels.map_or("?".to_owned(), |n| n.to_string()),
            byte_size(total.size as u64),
            "█".repeat((total.size * BAR_COLUMNS).div_ceil(largest.max(1))),
        ]
    });
    table(
        &[heading.map(String::from).into()]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )
}

/// Lists the entries. This reads only the bundles' tables, so its time does not grow with the size
/// of the code.
fn print_entries(inspection: &Inspection<'_>, out: &Output) -> Result<()> {
    let heading = ["BUNDLE", "ARCH", "OFFSET", "SIZE", "MEMBER"].map(String::from);
    let has_members = inspection.binary.bundles.iter().any(|b| b.member.is_some());
    let mut rows = vec![heading[..4 + usize::from(has_members)].to_vec()];
    inspection.binary.for_each_bundle(|bundle, entries| {
        rows.extend(inspection.archs.select(entries).into_iter().map(|entry| {
            vec![
                bundle.index.to_string(),
                entry.arch.clone(),
                entry
                    .offset
                    .map_or("compressed".to_owned(), |at| at.to_string()),
                entry.bytes.len().to_string(),
                bundle.member.clone().unwrap_or_default(),
            ]
        }));
        Ok(())
    })?;
    inspection
        .binary
        .kpack
        .iter()
        .for_each(|kpack| out.note(kpack));
    out.print(table(&rows))
}

fn print_kernels(inspection: &Inspection<'_>, out: &Output) -> Result<()> {
    let mut is_any_shown = false;
    inspection.binary.for_each_bundle(|bundle, entries| {
        for entry in inspection.archs.select(entries) {
            let kernels = entry.with_code(|code| inspection.kernels(code))?;
            if !kernels.is_empty() {
                let listing: String = kernels.iter().map(describe).collect();
                let arch = &entry.arch;
                out.print(format_args!(
                    "\n{HEADING}{arch}{HEADING:#}, {bundle}\n{listing}"
                ))?;
                is_any_shown = true;
            }
        }
        Ok(())
    })?;
    if !is_any_shown {
        out.note("there is no such kernel to list");
    }
    Ok(())
}

fn describe(kernel: &Kernel) -> String {
    let name = kernel.demangled.as_ref().unwrap_or(&kernel.name);
    let Some(resources) = &kernel.resources else {
        return format!("  {name}\n");
    };
    let passed = resources.arguments.iter().filter(|a| !a.is_hidden());
    let arguments: Vec<_> = passed.map(describe_argument).collect();
    let arguments = match arguments.is_empty() {
        true => "none".to_owned(),
        false => arguments.join(", "),
    };
    format!(
        "  {name}\n    arguments  {arguments}\n    registers  {}\n    memory     {}\n",
        describe_registers(resources),
        describe_memory(resources)
    )
}

fn describe_argument(argument: &Argument) -> String {
    let kind = match argument.kind.0.as_str() {
        "by_value" => "value",
        "global_buffer" => "pointer",
        other => other,
    };
    let name = argument.name.as_ref().map(|name| format!("{name}: "));
    let (size, offset) = (argument.size, argument.offset);
    format!("{}{kind} ({size} B at {offset})", name.unwrap_or_default())
}

fn describe_registers(kernel: &Resources) -> String {
    let spills = match (kernel.vgpr_spills, kernel.sgpr_spills) {
        (0, 0) => "no spills".to_owned(),
        (vector, scalar) => format!("{WARNING}{vector} VGPR and {scalar} SGPR spills{WARNING:#}"),
    };
    format!(
        "{} VGPR, {} AGPR, {} SGPR, {spills}, wave{}",
        kernel.vgprs, kernel.agprs, kernel.sgprs, kernel.wavefront_size
    )
}

fn describe_memory(kernel: &Resources) -> String {
    let more = if kernel.dynamic_stack {
        " and a dynamic stack"
    } else {
        ""
    };
    format!(
        "{} B LDS, {} B scratch{more}",
        kernel.lds_bytes, kernel.scratch_bytes
    )
}
