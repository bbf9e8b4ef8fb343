//! Agent calls that must give a value of a type. An answer that does not fit is sent back once.

use pacts::{
    coding::{CodingCall, OutputType, Reply},
    failure::{Failure, Result},
    prompt::Evidence,
};
use serde_json::Value;
use tracing::debug;

use super::running::RunningCast;

impl RunningCast {
    pub(super) async fn run_coding_for_output(
        &self,
        mut call: CodingCall,
        output_type: OutputType,
    ) -> Result<Reply> {
        let first = self.run_coding(call.clone(), Some(output_type.check)).await?;
        let Some(flaw) = flaw_in(&first, &output_type) else { return Ok(first) };
        debug!("the answer does not fit `{}`, so the agent is asked again", output_type.name);

        // The task is repeated whole, since not every agent remembers a conversation.
        call.prompt.text += "\n\nYour last answer to this did not fit the schema. Answer again.";
        let answer = first.output.as_ref().map_or(first.text, Value::to_string);
        call.prompt.evidence.push(Evidence::text("Your last answer", answer));
        call.prompt.evidence.push(Evidence::text("Why it did not fit", flaw));
        call.prompt.evidence.extend(first.refused.as_ref().map(Evidence::from));
        if let (Some(checkout), Some(tree)) = (&mut call.pooled, first.tree) {
            checkout.tree = tree;
        }
        let mut second = self.run_coding(call, Some(output_type.check)).await?;
        second.spend = second.spend + first.spend;
        // An undo stands until other changes have taken the place of those undone.
        if second.refused.is_none() && !second.edited {
            second.refused = first.refused;
        }
        second.edited |= first.edited;
        second.held.splice(0..0, first.held);
        match flaw_in(&second, &output_type) {
            None => Ok(second),
            Some(flaw) => Err(Failure::failed(format!(
                "the agent twice gave no valid `{}`: {flaw}",
                output_type.name
            ))),
        }
    }
}

fn flaw_in(reply: &Reply, output_type: &OutputType) -> Option<String> {
    match &reply.output {
        Some(output) => (output_type.check)(output).err().map(|error| error.to_string()),
        None => Some("no structured answer was given".to_owned()),
    }
}
