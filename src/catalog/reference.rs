//! The tables of docs/accelerators.md.

use super::{Chip, Evidence, FAMILIES, Family, Machines, NcclPlugin, Placing, Quota};
use crate::reference::keep_current;

fn machines(family: &Family) -> String {
    let Machines::Own(series) = family.machines else { return "N1, with `accelerator`".into() };
    let each = series.iter().flat_map(|series| {
        series.sizes.iter().enumerate().map(|(index, (size, count, evidence))| {
            let prefix = if index == 0 { series.prefix } else { "" };
            let mark = if *evidence == Evidence::Indirect { "†" } else { "" };
            format!("`{prefix}-{size}` ({count}{mark})")
        })
    });
    each.collect::<Vec<_>>().join(", ")
}

fn quota(family: &Family) -> String {
    let standard = match family.quota {
        Some(Quota::Regional(metric) | Quota::Global(metric)) => format!("`{metric}`"),
        Some(Quota::PerFamily { family, .. }) => format!("family `{family}`†"),
        None => "not known".into(),
    };
    standard + if family.spot_quota.is_some() { "; Spot" } else { "" }
}

fn placement(family: &Family) -> String {
    let text = match family.placing {
        Placing::Anywhere => String::new(),
        Placing::Compact { max_distance: Some(most), .. } => format!("compact, distance {most}"),
        Placing::Compact { .. } => "compact".into(),
        Placing::Domain { topology, nodes } => {
            format!("workload policy {topology}, up to {nodes} nodes")
        }
        Placing::Slice => "compact, by topology".into(),
        Placing::SliceByPolicy => "workload policy".into(),
    };
    text + if family.topology_aware { "; topology-aware" } else { "" }
}

fn own_columns(family: &Family) -> String {
    if let Chip::Tpu(slices) = family.chip {
        return slices.in_words().into();
    }
    let Some(fabric) = family.fabric else { return " |  | ".into() };
    let ssds = Some(family.ssds_per_gpu * fabric.gpus).filter(|count| *count > 0);
    let rdma = Some(fabric.rdma_nics).filter(|count| *count > 0);
    let plugin = match fabric.nccl_plugin {
        NcclPlugin::Tcpx => "TCPX",
        NcclPlugin::Tcpxo => "TCPXO",
        NcclPlugin::Gib => "gIB",
        NcclPlugin::GibArm => "gIB for Arm",
    };
    format!(
        "{} | {} gVNIC{}, MTU {} | {plugin}",
        ssds.map(|count| count.to_string()).unwrap_or_default(),
        fabric.gvnics,
        rdma.map(|count| format!(" and {count} RDMA")).unwrap_or_default(),
        fabric.mtu
    )
}

fn table(own_titles: &str, is_gpu: bool) -> String {
    let titles = format!(
        "| Family | Machine types (accelerators) | Accelerator | Boot disk | {own_titles} | Placement | Quota |"
    );
    let rule = "|---".repeat(titles.matches('|').count() - 1);
    let rows =
        FAMILIES.iter().filter(|family| (family.chip == Chip::Gpu) == is_gpu).map(|family| {
            format!(
                "| {} | {} | `{}` | {} | {} | {} | {} |\n",
                family.name,
                machines(family),
                family.model,
                family.boot_disk.unwrap_or_default(),
                own_columns(family),
                placement(family),
                quota(family)
            )
        });
    format!("\n{titles}\n{rule}|\n{}", rows.collect::<String>())
}

#[test]
fn the_page_on_accelerators_has_the_catalogue() {
    let tables = table("Local SSDs | Extra NICs | NCCL", true) + &table("Slices", false);
    keep_current("docs/accelerators.md", &tables);
}
