//! Buckets and their policies.

use serde_json::{Value, json};

use super::proto::{
    Bucket, BucketRequest, CreateBucketRequest, GetPolicyRequest, IamConfig, LifecycleRule,
    ListBucketsRequest, ListBucketsResponse, SetPolicyRequest, UpdateBucketRequest,
};
use super::{
    BUCKET_PREFIX, StoredBucket, bucket_id, check_precondition, check_storage_class, full_name,
};
use crate::api::iam::policy;
use crate::api::{kms, projects, service_usage};
use crate::catalog::locations;
use crate::wire::{
    ApiError, Call, Code, Empty, Reply, Result, message, names, page, proto_reply, reply, require,
};
use crate::world::{World, service, under};

/// Google allows itself pages shorter than the 1,000 it advertises.
const PAGE: usize = 200;
const MULTI_REGIONS: [&str; 3] = ["US", "EU", "ASIA"];

message! {
    BucketList { kind: String, items: Vec<Value>, next_page_token: String }
}

pub fn create_service_buckets(world: &mut World) {
    let bucket = with_defaults(Bucket { location: "us-central1".into(), ..Bucket::default() });
    for id in [service::STATE_BUCKET, service::INTAKE_BUCKET] {
        insert(world, service::PROJECT, id, bucket.clone());
    }
}

fn with_defaults(mut bucket: Bucket) -> Bucket {
    let IamConfig { uniform_bucket_level_access, public_access_prevention } =
        bucket.iam_config.get_or_insert_default();
    uniform_bucket_level_access.get_or_insert_default();
    for (field, default) in [
        (public_access_prevention, "inherited"),
        (&mut bucket.location, "US"),
        (&mut bucket.storage_class, "STANDARD"),
    ] {
        if field.is_empty() {
            default.clone_into(field);
        }
    }
    bucket.location.make_ascii_uppercase();
    let is_multi = MULTI_REGIONS.contains(&bucket.location.as_str());
    Bucket { location_type: if is_multi { "multi-region" } else { "region" }.into(), ..bucket }
}

fn check_key(world: &World, project: &str, bucket: &Bucket) -> Result<()> {
    let key = bucket.encryption.clone().unwrap_or_default().default_kms_key;
    kms::require_use(world, &key, project, "gs-project-accounts", &bucket.location)
}

fn check(bucket: &Bucket) -> Result<()> {
    let uniform = bucket.iam_config.clone().and_then(|config| config.uniform_bucket_level_access);
    require!(
        !bucket.hierarchical_namespace.as_ref().is_some_and(|it| it.enabled)
            || uniform.is_some_and(|it| it.enabled),
        "A hierarchical namespace needs uniform bucket-level access."
    );
    let Bucket { location, storage_class, .. } = bucket;
    require!(
        MULTI_REGIONS.contains(&location.as_str())
            || locations::region(&location.to_lowercase()).is_some(),
        "The specified location constraint {location:?} is not valid."
    );
    check_storage_class(storage_class)?;
    let prevention =
        bucket.iam_config.as_ref().map(|config| config.public_access_prevention.as_str());
    require!(
        matches!(prevention, Some("inherited" | "enforced")),
        "Public access prevention is \"inherited\" or \"enforced\"."
    );
    for LifecycleRule { action, condition } in bucket.lifecycle.iter().flat_map(|all| &all.rule) {
        require!(
            action.as_ref().is_some_and(|action| action.r#type == "Delete"),
            "The sandbox knows only the lifecycle action Delete."
        );
        require!(
            condition.as_ref().is_some_and(|condition| *condition != Default::default()),
            "A lifecycle rule needs at least one condition."
        );
    }
    names::check_labels(&bucket.labels)
}

fn is_bucket_id(id: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    (3..=63).contains(&id.len())
        && id.starts_with(plain)
        && id.ends_with(plain)
        && id.chars().all(|c| plain(c) || "-_.".contains(c))
        && !id.starts_with("goog")
        && !id.contains("google")
}

fn insert(world: &mut World, project: &str, id: &str, bucket: Bucket) -> Bucket {
    let now = Some(world.time.now.into());
    let resource = Bucket {
        name: format!("{BUCKET_PREFIX}{id}"),
        bucket_id: id.to_owned(),
        project: format!("projects/{}", projects::number(project)),
        metageneration: 1,
        create_time: now,
        update_time: now,
        ..bucket
    };
    for (role, group) in [("Owner", "Owner"), ("Owner", "Editor"), ("Reader", "Viewer")] {
        let role = format!("roles/storage.legacyBucket{role}");
        world.iam.grant(&full_name(id), &role, &format!("project{group}:{project}"));
    }
    let (objects, managed_folders) = Default::default();
    let stored = StoredBucket { resource: resource.clone(), objects, managed_folders };
    world.storage.buckets.insert(id.to_owned(), stored);
    resource
}

pub fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let CreateBucketRequest { parent, bucket, bucket_id: id } = call.proto()?;
    let bucket = with_defaults(bucket.unwrap_or_default());
    let owner = if parent == "projects/_" { &bucket.project } else { &parent };
    let project = owner.strip_prefix("projects/").ok_or_else(|| {
        ApiError::invalid("Name the project as projects/ID, in parent or else in bucket.project.")
    })?;
    let project = projects::resolve(world, project)?;
    service_usage::require_not_turned_off(world, &project, "storage")?;
    require!(is_bucket_id(&id), "Invalid bucket name: '{id}'");
    require!(bucket.name.is_empty(), "bucket.name must be empty; the name comes from bucket_id.");
    check(&bucket)?;
    check_key(world, &project, &bucket)?;
    if let Some(taken) = world.storage.buckets.get(&id) {
        let ours = taken.resource.project == format!("projects/{}", projects::number(&project));
        return Err(Code::AlreadyExists.because(if ours {
            "Your previous request to create the named bucket succeeded and you already own it."
        } else {
            "The requested bucket name is not available. The bucket namespace is shared by all \
             users of the system. Please select a different name and try again."
        }));
    }
    proto_reply(&insert(world, &project, &id, bucket))
}

pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    proto_reply(&listed(world, call.proto()?)?)
}

/// Of each bucket, only its name.
pub fn list_json(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request = ListBucketsRequest {
        parent: format!("projects/{}", call.query_text("project")),
        page_token: call.query_text("pageToken"),
        ..ListBucketsRequest::default()
    };
    let ListBucketsResponse { buckets, next_page_token } = listed(world, request)?;
    let named = |bucket: Bucket| json!({"kind": "storage#bucket", "name": bucket.bucket_id});
    let items = buckets.into_iter().map(named).collect();
    reply(BucketList { kind: "storage#buckets".into(), items, next_page_token })
}

fn listed(world: &mut World, request: ListBucketsRequest) -> Result<ListBucketsResponse> {
    let ListBucketsRequest { parent, page_size, page_token, prefix } = request;
    let project = parent.strip_prefix("projects/");
    let project = project.ok_or_else(|| ApiError::invalid("The parent must be projects/ID."))?;
    let project = projects::resolve(world, project)?;
    service_usage::require_not_turned_off(world, &project, "storage")?;
    let owner = format!("projects/{}", projects::number(&project));
    let own = under(&world.storage.buckets, &prefix);
    let own = own.filter(|(_, bucket)| bucket.resource.project == owner);
    let (buckets, next_page_token) = page(own, &page_token, page_size as usize, PAGE)?;
    let buckets = buckets.into_iter().map(|bucket| bucket.resource.clone()).collect();
    Ok(ListBucketsResponse { buckets, next_page_token })
}

fn find<'a>(
    world: &'a mut World,
    name: &str,
    must_match: Option<i64>,
) -> Result<&'a mut StoredBucket> {
    let bucket = world.storage.bucket(bucket_id(name)?)?;
    check_precondition(must_match, bucket.resource.metageneration)?;
    Ok(bucket)
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: BucketRequest = call.proto()?;
    proto_reply(&find(world, &request.name, request.if_metageneration_match)?.resource)
}

pub fn update(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: UpdateBucketRequest = call.proto()?;
    let wanted = with_defaults(request.bucket.unwrap_or_default());
    let paths = request.update_mask.unwrap_or_default().paths;
    require!(!paths.is_empty(), "The update mask is required.");
    let now = world.time.now;
    let mut bucket = find(world, &wanted.name, request.if_metageneration_match)?.resource.clone();
    for path in &paths {
        copy_field(path, &wanted, &mut bucket)?;
    }
    check(&bucket)?;
    let project = projects::resolve(world, names::last_segment(&bucket.project))?;
    check_key(world, &project, &bucket)?;
    let stored = find(world, &wanted.name, None)?;
    bucket.metageneration += 1;
    bucket.update_time = Some(now.into());
    stored.resource = bucket;
    proto_reply(&stored.resource)
}

fn copy_field(path: &str, from: &Bucket, to: &mut Bucket) -> Result<()> {
    let from_iam = from.iam_config.clone().unwrap_or_default();
    let to_iam = to.iam_config.get_or_insert_default();
    match path.split_once('.').unwrap_or((path, "")) {
        ("labels", "") => to.labels.clone_from(&from.labels),
        ("labels", key) => {
            to.labels.remove(key);
            to.labels.extend(from.labels.get(key).map(|value| (key.to_owned(), value.clone())));
        }
        ("encryption", "") => to.encryption.clone_from(&from.encryption),
        ("storage_class", "") => to.storage_class.clone_from(&from.storage_class),
        ("iam_config", "") => *to_iam = from_iam,
        ("iam_config", "public_access_prevention") => {
            to_iam.public_access_prevention = from_iam.public_access_prevention;
        }
        ("iam_config", "uniform_bucket_level_access" | "uniform_bucket_level_access.enabled") => {
            to_iam.uniform_bucket_level_access = from_iam.uniform_bucket_level_access;
        }
        _ => return Err(ApiError::invalid(format!("The field {path:?} cannot be updated."))),
    }
    Ok(())
}

pub fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: BucketRequest = call.proto()?;
    if !find(world, &request.name, request.if_metageneration_match)?.objects.is_empty() {
        return Err(
            Code::FailedPrecondition.because("The bucket you tried to delete is not empty.")
        );
    }
    let id = bucket_id(&request.name)?;
    world.storage.buckets.remove(id);
    world.iam.drop_policy(&full_name(id));
    proto_reply(&Empty {})
}

pub fn get_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let GetPolicyRequest { resource, options } = call.proto()?;
    let name = full_name(&find(world, &resource, None)?.resource.bucket_id);
    proto_reply(&policy::read(world, &name, options.unwrap_or_default().requested_policy_version)?)
}

pub fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let SetPolicyRequest { resource, policy, update_mask } = call.proto()?;
    let name = full_name(&find(world, &resource, None)?.resource.bucket_id);
    proto_reply(&policy::write(world, &name, policy, &update_mask.unwrap_or_default().paths)?)
}
