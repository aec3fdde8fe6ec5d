//! Writing and reading objects' contents.
//!
//! There are no resumable uploads.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::json;

use super::proto::{Checksums, Object};
use super::view::{describe, encode_checksum};
use super::{StoredObject, check_precondition, check_storage_class, multipart, notifications};
use crate::timeline::Delay;
use crate::wire::{ApiError, Blob, Call, Code, Reply, Result, message, parse_json, reply, require};
use crate::world::World;

message! {
    Metadata {
        bucket: String,
        name: String,
        content_type: String,
        storage_class: String,
        metadata: BTreeMap<String, String>,
        crc32c: String,
    }
}

fn parse_upload(call: &Call) -> Result<(Metadata, Bytes)> {
    require!(
        call.query_text("uploadType") == "multipart",
        "The sandbox takes only uploadType=multipart."
    );
    let parts = multipart::parts(&call.content_type, &call.body).unwrap_or_default();
    let ([first, content] | [first, content, _]) = parts.as_slice() else {
        return Err(ApiError::invalid(
            "Expected a multipart/related body with metadata and media.",
        ));
    };
    let mut metadata: Metadata = parse_json(first)?;
    // A client that streams the content sends the checksum after it.
    if let Some(trailer) = parts.get(2) {
        metadata.crc32c = parse_json::<Metadata>(trailer)?.crc32c;
    }
    if let Some(name) = call.query_all("name").next() {
        name.clone_into(&mut metadata.name);
    }
    if metadata.content_type.is_empty() {
        metadata.content_type = "application/octet-stream".to_owned();
    }
    require!((1..=1024).contains(&metadata.name.len()), "An object's name has 1 to 1024 bytes.");
    let size: usize = metadata.metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    require!(size <= 8192, "The custom metadata has {size} bytes; the limit is 8192.");
    Ok((metadata, content.clone()))
}

pub fn upload(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [bucket_id] = call.params();
    let (Metadata { name, content_type, metadata, storage_class, crc32c: claimed, .. }, content) =
        parse_upload(call)?;
    call.understood = Some(json!({"size": content.len()}));
    let crc32c = crc32c::crc32c(&content);
    let checksum = encode_checksum(crc32c);
    require!(
        claimed.is_empty() || claimed == checksum,
        "Provided CRC32C {claimed:?} doesn't match calculated CRC32C {checksum:?}."
    );
    let now = world.time.now;
    let bucket = world.storage.bucket(&bucket_id)?;
    let storage_class = if storage_class.is_empty() {
        bucket.resource.storage_class.clone()
    } else {
        storage_class
    };
    check_storage_class(&storage_class)?;
    let live = bucket.objects.get(&name);
    check_precondition(
        call.query_number("ifGenerationMatch")?,
        live.map_or(0, |object| object.resource.generation),
    )?;
    if live.is_some_and(|object| now < object.written + Delay::ObjectRewrite.at(world.time.speed)) {
        let message = format!(
            "The object {bucket_id}/{name} exceeded the rate limit for object mutation operations \
             (create, update, and delete). Please reduce your request rate."
        );
        return Err(Code::ResourceExhausted.because(message).legacy("rateLimitExceeded"));
    }
    let resource = Object {
        name: name.clone(),
        bucket: bucket.resource.name.clone(),
        generation: world.time.unique().cast_signed(),
        metageneration: 1,
        storage_class,
        size: content.len() as i64,
        content_type,
        create_time: Some(now.into()),
        update_time: Some(now.into()),
        checksums: Some(Checksums { crc32c: Some(crc32c) }),
        metadata,
    };
    let object = StoredObject { resource, content: Blob(content), written: now };
    let replaced = bucket.objects.insert(name, object.clone());
    notifications::written(world, &bucket_id, &object, replaced.as_ref());
    reply(describe(&bucket_id, &object))
}

pub fn read(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [bucket, name] = call.params();
    let generation = call.query_number("generation")?.unwrap_or(0);
    let must_match = call.query_number("ifGenerationMatch")?;
    let object = world.storage.bucket(&bucket)?.object(&name, generation, must_match)?;
    match call.query_text("alt").as_str() {
        "" | "json" => return reply(describe(&bucket, object)),
        "media" => {}
        alt => return Err(ApiError::invalid(format!("Invalid value for alt: {alt}"))),
    }
    let StoredObject { resource, content, .. } = object;
    let crc32c = resource.checksums.as_ref().and_then(|sums| sums.crc32c).unwrap_or_default();
    let fixed = [
        ("content-type", resource.content_type.clone()),
        ("x-goog-generation", resource.generation.to_string()),
        ("x-goog-metageneration", resource.metageneration.to_string()),
        ("x-goog-storage-class", resource.storage_class.clone()),
        ("x-goog-stored-content-encoding", "identity".to_owned()),
        ("x-goog-stored-content-length", resource.size.to_string()),
        ("x-goog-hash", format!("crc32c={}", encode_checksum(crc32c))),
    ];
    let headers = fixed.map(|(name, value)| (name.to_owned(), value));
    Ok(Reply::media(headers.into(), content.0.clone()))
}
