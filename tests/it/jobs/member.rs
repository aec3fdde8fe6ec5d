//! A team's member, who has only the rights that the deployment gave them.

use serde_json::json;

use super::user::{AT_ONCE, User, lab};
use crate::harness::{Cloud, Shell};
use crate::roles::accounts::Account;

#[test]
#[ignore = "needs a real control plane"]
fn a_member_needs_no_record_and_stays_in_their_team() {
    let (cloud, mut spec) = (Cloud::real(), lab());
    let account = Account::new(&cloud, "acme-ml", "vision-member");
    spec["teams"][0]["members"] = json!([account.member()]);
    spec["teams"][0]["namespace"] = json!("eyes");
    let (mut user, mut shell) = (User::of(&cloud, &spec), Shell::new());
    user.start("theirs", "--team speech");
    user.sees("theirs", "running", "");

    shell.env.extend(
        cloud.env.clone().into_iter().filter(|(name, _)| name != "HOME" && name != "KEELWAY_STATE"),
    );
    user.shell = shell.with(
        "CLOUDSDK_AUTH_ACCESS_TOKEN",
        &account.token_for(&["cloud-platform", "userinfo.email"]),
    );
    user.types("status").exits(1);
    user.start("wide", "--nodes 4");
    assert_eq!(user.sees("wide", "queued", "held by team speech")["namespace"], "eyes");
    assert_eq!(
        user.types("jobs --output json").exits(0).json()["jobs"].as_array().unwrap().len(),
        1
    );
    for line in ["run --team speech -- true", "jobs --team speech", "logs theirs --team speech"] {
        user.types(line).exits(2).says(&["you are not in team speech", "--team vision"]);
    }
    user.types("cancel theirs").exits(2);
    user.types("cancel wide").exits(0);
    user.sees("wide", "cancelled", "");

    user.shell.write("train.py", "");
    user.types(&format!("run --workdir . --wait {AT_ONCE} -- python train.py"))
        .exits(0)
        .says(&["[0] sandbox"]);
    user.start("brief", "");
    user.sees("brief", "running", "");
    user.types("cancel brief").exits(0);
    user.types("logs brief").exits(0).says(&["[0] sandbox"]);
}
