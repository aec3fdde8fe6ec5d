//! Shipping a folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::local;
use super::user::{FOR_EVER, User, lab, variable};
use crate::harness::{Cloud, Shell, client, text};

fn download(cloud: &Cloud, path: &str) -> Vec<u8> {
    let object = path.strip_prefix("/data/").unwrap().replace('/', "%2F");
    let url = format!(
        "{}/storage/v1/b/acme-ml-lab-images/o/{object}?alt=media",
        cloud.env["KEELWAY_SANDBOX_URL"]
    );
    let request = client([]).get(url).bearer_auth(&cloud.env["CLOUDSDK_AUTH_ACCESS_TOKEN"]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { request.send().await.unwrap().bytes().await.unwrap().into() })
}

#[test]
fn a_pod_starts_in_what_git_would_not_ignore() {
    let (cloud, mut spec) = (Cloud::embedded(), lab());
    let shared = json!({"name": "acme-ml-shared", "teams": ["speech"], "readers": ["vision"]});
    spec["storage"]["buckets"].as_array_mut().unwrap().insert(0, shared);
    let user = User::of(&cloud, &spec);
    for (file, content) in [
        (".gitignore", "*\n"),
        ("code/.gitignore", "\u{feff}.env\r\ndata/\r\n*.log\r\n"),
        ("code/.env", "secret"),
        ("code/data/big", ""),
        ("code/.settings", ""),
        ("code/my lib/é.py", ""),
        ("code/my lib/.gitignore", "!keep.log"),
        ("code/my lib/keep.log", ""),
        ("code/out.log", ""),
        ("code/sub/.git/config", ""),
        ("code/show.sh", "#!/bin/sh\nfind . ! -type d | LC_ALL=C sort\n"),
    ] {
        fs::create_dir_all(cloud.path(file).parent().unwrap()).unwrap();
        cloud.write(file, content);
    }
    fs::set_permissions(cloud.path("code/show.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("../cloud", cloud.path("code/link")).unwrap();
    cloud.write("code/job.yaml", "workdir: .\ncommand: [./show.sh]\n");
    let uploads = || {
        cloud
            .calls()
            .iter()
            .filter(|call| call.path.starts_with("/upload/storage/v1/b/acme-ml-lab"))
            .count()
    };
    let run = |job: &str| {
        user.types(&format!(
            "run --team vision --gpus 0 --file code/job.yaml --job {job} {FOR_EVER}"
        ))
        .exits(0);
        user.pods("vision", job, 1).remove(0)
    };
    user.dry_run("--team vision --workdir code -- true");
    assert_eq!(uploads(), 0);

    let (pod, machine) = (run("first"), Shell::new());
    let archive = cloud.path("archive");
    fs::write(&archive, download(&cloud, text(variable(&pod, "KEELWAY_ARCHIVE").unwrap())))
        .unwrap();
    let shown =
        local::start(&machine, &pod, &[], &[("KEELWAY_ARCHIVE", archive.to_str().unwrap())])
            .wait()
            .exits(0);
    let expected = "./.gitignore ./.settings ./job.yaml ./link ./my lib/.gitignore ./my lib/keep.log ./my lib/é.py ./show.sh ";
    assert_eq!(shown.stdout.replace('\n', " "), expected);
    assert_eq!(pod["spec"]["containers"][0]["workingDir"], "/workdir");

    cloud.write("code/.settings", "");
    run("same");
    assert_eq!(uploads(), 1);
    cloud.write("code/.settings", "changed");
    assert_ne!(variable(&run("changed"), "KEELWAY_ARCHIVE"), variable(&pod, "KEELWAY_ARCHIVE"));

    fs::File::create(cloud.path("code/weights.bin")).unwrap().set_len(101 << 20).unwrap();
    user.types("run --team vision --workdir code -- true").exits(2).says(&[
        "100 MiB",
        "weights.bin",
        ".gitignore",
    ]);
    user.types("run --team vision --workdir absent -- true").exits(2).says(&["cannot ship absent"]);
    user.types("run --team vision --workdir code/show.sh -- true")
        .exits(2)
        .says(&["is not a folder"]);
    // Vision could read it there.
    user.types("run --team speech --workdir code -- true").exits(2).says(&["no other team"]);
}
