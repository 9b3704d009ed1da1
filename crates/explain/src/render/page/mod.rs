//! The story as one page that fetches nothing.
//!
//! A program's text reaches the page only as JSON, and the scripts put it only in text nodes.

use serde_json::{Value, json};

use super::text::{spans, visible, visible_source};
use crate::story::{Report, Story};

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str =
    concat!(include_str!("dom.js"), include_str!("diagram.js"), include_str!("panels.js"), include_str!("page.js"));

/// The step-through of every class in the report.
pub fn page(report: &Report) -> String {
    let mut data = json!(report);
    for (index, story) in report.stories.iter().enumerate() {
        prepare(story, &mut data["stories"][index]);
    }
    make_visible(&mut data);
    // With no `<` in it, the data can neither end its element nor open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    MARKUP.replace("/* style */", STYLE).replace("/* script */", SCRIPT).replace("/* report */", &data)
}

/// Adds what the terminal works out too, so that the scripts need not.
fn prepare(story: &Story, data: &mut Value) {
    for (index, line) in story.source.iter().enumerate() {
        data["source"][index]["text"] = json!(visible_source(&line.text));
    }
    for (index, step) in story.steps.iter().enumerate() {
        data["steps"][index]["text"] = json!(spans(&step.text));
        data["steps"][index]["title"] = json!(step.stage.title());
    }
}

fn make_visible(data: &mut Value) {
    match data {
        Value::String(text) => *text = visible(text),
        Value::Array(items) => items.iter_mut().for_each(make_visible),
        Value::Object(fields) => fields.values_mut().for_each(make_visible),
        _ => {}
    }
}
