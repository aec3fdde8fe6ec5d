use keelway_sandbox_kubernetes::{ShareRequest, ShareState};

use super::*;
use crate::api::filestore::ensure_share;

fn share() -> ShareRequest {
    ShareRequest {
        project: "acme".into(),
        zone: "us-central1-a".into(),
        instance: "pvc-1".into(),
        tier: "standard".into(),
        network: "default".into(),
        private_service_access: false,
        reserved_cidr: None,
        capacity_gib: 1024,
        key: String::new(),
        labels: [("owner".into(), "ml".into())].into(),
    }
}

#[test]
fn a_share_needs_the_api_its_network_and_a_size_that_its_tier_takes() {
    for (mut cloud, request, words) in [
        (Cloud::bare(), share(), "disabled"),
        (Cloud::new(), ShareRequest { network: "missing".into(), ..share() }, "not found"),
        (Cloud::new(), ShareRequest { tier: "premium".into(), ..share() }, "2560"),
        (Cloud::new(), ShareRequest { private_service_access: true, ..share() }, "no private"),
        (
            Cloud::new(),
            ShareRequest { tier: "zonal".into(), capacity_gib: 1100, ..share() },
            "of 256",
        ),
        (
            Cloud::new(),
            ShareRequest { reserved_cidr: Some("10.128.0.0/24".into()), ..share() },
            "conflicts",
        ),
        (Cloud::new(), ShareRequest { tier: "gold".into(), ..share() }, "Invalid tier"),
    ] {
        let state = ensure_share(&mut cloud.world, &request);
        assert!(matches!(&state, ShareState::Refused(why) if why.contains(words)), "{state:?}");
    }
}

#[test]
fn a_share_is_found_by_label_and_holds_its_network() {
    let mut cloud = Cloud::new();
    let network = format!("{GLOBAL}/networks/default");
    assert_eq!(ensure_share(&mut cloud.world, &share()), ShareState::Creating);
    cloud.finish("DELETE", &network, Value::Null);
    assert!(cloud.get(&network).is_ok());
    assert!(matches!(ensure_share(&mut cloud.world, &share()), ShareState::Ready { .. }));

    let list = "/file/v1/projects/acme/locations/-/instances?filter=labels.owner%3D";
    assert_eq!(cloud.get(&format!("{list}other")).unwrap(), json!({}));
    let name = cloud.get(&format!("{list}%22ml%22")).unwrap()["instances"][0]["name"].clone();
    cloud.finish("DELETE", &format!("/file/v1/{}", name.as_str().unwrap()), Value::Null);
    cloud.finish("DELETE", &network, Value::Null);
    assert_refused(cloud.get(&network), 404, "notFound");
}
