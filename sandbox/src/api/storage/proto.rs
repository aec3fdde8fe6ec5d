//! The parts of `google.storage.v2` that the sandbox knows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::iam::policy::{Policy, PolicyOptions};
use crate::wire::{FieldMask, Timestamp};

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub bucket_id: String,
    #[prost(string, tag = "3")]
    pub project: String,
    #[prost(int64, tag = "4")]
    pub metageneration: i64,
    #[prost(string, tag = "5")]
    pub location: String,
    #[prost(string, tag = "6")]
    pub location_type: String,
    #[prost(string, tag = "7")]
    pub storage_class: String,
    #[prost(message, optional, tag = "10")]
    pub lifecycle: Option<Lifecycle>,
    #[prost(message, optional, tag = "11")]
    pub create_time: Option<Timestamp>,
    #[prost(message, optional, tag = "13")]
    pub update_time: Option<Timestamp>,
    #[prost(btree_map = "string, string", tag = "15")]
    pub labels: BTreeMap<String, String>,
    #[prost(message, optional, tag = "17")]
    pub versioning: Option<Versioning>,
    #[prost(message, optional, tag = "20")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
    #[prost(message, optional, tag = "23")]
    pub iam_config: Option<IamConfig>,
    #[prost(message, optional, tag = "32")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hierarchical_namespace: Option<HierarchicalNamespace>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    #[prost(string, tag = "1")]
    pub default_kms_key: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
pub struct HierarchicalNamespace {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
pub struct Versioning {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
pub struct Lifecycle {
    #[prost(message, repeated, tag = "1")]
    pub rule: Vec<LifecycleRule>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
pub struct LifecycleRule {
    #[prost(message, optional, tag = "1")]
    pub action: Option<LifecycleAction>,
    #[prost(message, optional, tag = "2")]
    pub condition: Option<LifecycleCondition>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
pub struct LifecycleAction {
    #[prost(string, tag = "1")]
    pub r#type: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleCondition {
    #[prost(bool, optional, tag = "3")]
    pub is_live: Option<bool>,
    #[prost(int32, optional, tag = "4")]
    pub num_newer_versions: Option<i32>,
    #[prost(int32, optional, tag = "9")]
    pub days_since_noncurrent_time: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListBucketsRequest {
    #[prost(string, tag = "1")]
    pub parent: String,
    #[prost(uint32, tag = "2")]
    pub page_size: u32,
    #[prost(string, tag = "3")]
    pub page_token: String,
    #[prost(string, tag = "4")]
    pub prefix: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListBucketsResponse {
    #[prost(message, repeated, tag = "1")]
    pub buckets: Vec<Bucket>,
    #[prost(string, tag = "2")]
    pub next_page_token: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IamConfig {
    #[prost(message, optional, tag = "1")]
    pub uniform_bucket_level_access: Option<UniformAccess>,
    #[prost(string, tag = "3")]
    pub public_access_prevention: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UniformAccess {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Object {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub bucket: String,
    #[prost(int64, tag = "3")]
    pub generation: i64,
    #[prost(int64, tag = "4")]
    pub metageneration: i64,
    #[prost(string, tag = "5")]
    pub storage_class: String,
    #[prost(int64, tag = "6")]
    pub size: i64,
    #[prost(string, tag = "13")]
    pub content_type: String,
    #[prost(message, optional, tag = "14")]
    pub create_time: Option<Timestamp>,
    #[prost(message, optional, tag = "16")]
    pub checksums: Option<Checksums>,
    #[prost(message, optional, tag = "17")]
    pub update_time: Option<Timestamp>,
    #[prost(btree_map = "string, string", tag = "22")]
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checksums {
    #[prost(fixed32, optional, tag = "1")]
    pub crc32c: Option<u32>,
}

/// Both `GetBucketRequest` and `DeleteBucketRequest`.
#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BucketRequest {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "2")]
    pub if_metageneration_match: Option<i64>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateBucketRequest {
    #[prost(string, tag = "1")]
    pub parent: String,
    #[prost(message, optional, tag = "2")]
    pub bucket: Option<Bucket>,
    #[prost(string, tag = "3")]
    pub bucket_id: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateBucketRequest {
    #[prost(message, optional, tag = "1")]
    pub bucket: Option<Bucket>,
    #[prost(int64, optional, tag = "2")]
    pub if_metageneration_match: Option<i64>,
    #[prost(message, optional, tag = "6")]
    pub update_mask: Option<FieldMask>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListObjectsRequest {
    #[prost(string, tag = "1")]
    pub parent: String,
    #[prost(uint32, tag = "2")]
    pub page_size: u32,
    #[prost(string, tag = "3")]
    pub page_token: String,
    #[prost(string, tag = "6")]
    pub prefix: String,
    #[prost(bool, tag = "7")]
    pub versions: bool,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListObjectsResponse {
    #[prost(message, repeated, tag = "1")]
    pub objects: Vec<Object>,
    #[prost(string, tag = "3")]
    pub next_page_token: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GetObjectRequest {
    #[prost(string, tag = "1")]
    pub bucket: String,
    #[prost(string, tag = "2")]
    pub object: String,
    #[prost(int64, tag = "3")]
    pub generation: i64,
    #[prost(int64, optional, tag = "4")]
    pub if_generation_match: Option<i64>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteObjectRequest {
    #[prost(string, tag = "1")]
    pub bucket: String,
    #[prost(string, tag = "2")]
    pub object: String,
    #[prost(int64, tag = "4")]
    pub generation: i64,
    #[prost(int64, optional, tag = "5")]
    pub if_generation_match: Option<i64>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GetPolicyRequest {
    #[prost(string, tag = "1")]
    pub resource: String,
    #[prost(message, optional, tag = "2")]
    pub options: Option<PolicyOptions>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetPolicyRequest {
    #[prost(string, tag = "1")]
    pub resource: String,
    #[prost(message, optional, tag = "2")]
    pub policy: Option<Policy>,
    #[prost(message, optional, tag = "3")]
    pub update_mask: Option<FieldMask>,
}
