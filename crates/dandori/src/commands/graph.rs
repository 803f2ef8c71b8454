//! `dandori graph`.

use std::path::PathBuf;

use dandori_authoring::graph::{Flow, Format, Picture};
use serde_json::json;

use crate::client::Client;
use crate::context::Context;
use crate::{Verdict, definition};

const EXAMPLES: &str = "\
Examples:
  dandori graph saga.asl.yaml > saga.svg
  dandori graph template.yaml --machine Saga --format mermaid
  dandori graph arn:aws:states:us-east-1:123456789012:execution:saga:trip-1 > trip-1.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A definition or template; or the ARN of an execution on the server, to colour it by what happened
    #[arg(value_name = "FILE|ARN")]
    subject: PathBuf,
    /// The language of the picture
    #[arg(long, default_value = "svg")]
    format: Language,
    #[command(flatten)]
    definition: definition::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Svg,
    Mermaid,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let format = match args.format {
        Language::Svg => Format::Svg,
        Language::Mermaid => Format::Mermaid,
    };
    let picture: Picture = match args.subject.to_str().filter(|subject| subject.starts_with("arn:"))
    {
        Some(arn) => context.block_on(async {
            Client::new(context)?
                .get(&["executions", arn, "graph"], &json!({ "format": format }))
                .await
        })?,
        None => {
            let loaded = args.definition.with_stand_ins().load(&args.subject)?;
            Flow::read(&serde_json::from_str(&loaded.text)?).picture(format, None)
        }
    };
    context.print(&picture, |picture| picture.text.clone())?;
    Ok(Verdict::Yes)
}
