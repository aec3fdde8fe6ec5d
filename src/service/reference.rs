//! The generated part of docs/service.md. CI keeps the two documents that it reads current.

use serde_json::Value;

use crate::reference::{keep_current, table};

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().unwrap().iter()
}

#[test]
fn the_page_has_every_route_and_event() {
    let [routes, events]: [Value; 2] =
        [include_str!("../../schemas/openapi.json"), include_str!("../../schemas/asyncapi.json")]
            .map(|json| serde_json::from_str(json).unwrap());
    let routes = entries(&routes["paths"]).flat_map(|(path, methods)| {
        entries(methods).filter_map(move |(method, route)| {
            Some([
                format!("`{} {path}`", method.to_uppercase()),
                route["summary"].as_str()?.to_owned(),
            ])
        })
    });
    let events = entries(&events["channels"]).flat_map(|(topic, channel)| {
        entries(&channel["messages"]).map(move |(_, message)| {
            let file = message["payload"]["$ref"].as_str().unwrap().trim_start_matches("./");
            let name = message["name"]
                .as_str()
                .map_or("A plain message".to_owned(), |name| format!("`{name}`"));
            [name, topic.clone(), format!("[{file}](../schemas/{file})")]
        })
    });
    let text = table(["Route", "Purpose"], routes) + &table(["Event", "Topic", "Data"], events);
    keep_current("docs/service.md", &text);
}
