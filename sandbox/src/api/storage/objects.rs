//! Listing, describing and deleting objects.

use serde_json::Value;

use super::proto::{
    DeleteObjectRequest, GetObjectRequest, ListObjectsRequest, ListObjectsResponse,
};
use super::{bucket_id, notifications};
use crate::wire::{Call, Content, Empty, Reply, Result, page, proto_reply};
use crate::world::{World, under};

/// Google allows itself pages shorter than the 1,000 it advertises.
const PAGE: usize = 200;

/// No bucket here keeps old versions, even with versioning on, so asking for them lists the live objects.
pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: ListObjectsRequest = call.proto()?;
    let bucket = world.storage.bucket(bucket_id(&request.parent)?)?;
    let found = under(&bucket.objects, &request.prefix);
    let (objects, next_page_token) =
        page(found, &request.page_token, request.page_size as usize, PAGE)?;
    let objects = objects.into_iter().map(|object| object.resource.clone()).collect();
    proto_reply(&ListObjectsResponse { objects, next_page_token })
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let GetObjectRequest { bucket, object, generation, if_generation_match } = call.proto()?;
    let bucket = world.storage.bucket(bucket_id(&bucket)?)?;
    proto_reply(&bucket.object(&object, generation, if_generation_match)?.resource)
}

pub fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let DeleteObjectRequest { bucket, object, generation, if_generation_match } = call.proto()?;
    remove(world, bucket_id(&bucket)?, &object, generation, if_generation_match)?;
    proto_reply(&Empty {})
}

pub fn delete_json(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [bucket, name] = call.params();
    remove(world, &bucket, &name, 0, None)?;
    Ok(Reply { json: Value::Null, content: Content::Nothing })
}

fn remove(
    world: &mut World,
    id: &str,
    name: &str,
    generation: i64,
    must_match: Option<i64>,
) -> Result<()> {
    let bucket = world.storage.bucket(id)?;
    bucket.object(name, generation, must_match)?;
    if let Some(object) = bucket.objects.remove(name) {
        notifications::deleted(world, id, &object);
    }
    Ok(())
}
