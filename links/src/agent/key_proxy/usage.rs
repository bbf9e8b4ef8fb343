//! Reads from a model's answer how many tokens it is billed for.

use serde_json::Value;

use super::prices::Tokens;

/// For an answer that was cut off before it gave its usage.
const BYTES_PER_TOKEN: usize = 4;

/// Far more than any event or answer has.
const MOST_PENDING_BYTES: usize = 64 << 20;

/// Takes a stream of server-sent events, or one JSON value, in any pieces.
#[derive(Default)]
pub(super) struct UsageReader {
    /// What has come since the last whole event.
    pending: Vec<u8>,
    is_stream: Option<bool>,
    events: u64,
    tokens: Tokens,
    is_final: bool,
}

impl UsageReader {
    pub fn read(&mut self, chunk: &[u8]) {
        if self.pending.len() < MOST_PENDING_BYTES {
            self.pending.extend(chunk);
        }
        if self.is_stream.is_none() {
            self.is_stream = self.pending.trim_ascii_start().first().map(|first| *first != b'{');
        }
        if self.is_stream != Some(true) || !chunk.contains(&b'\n') {
            return;
        }
        let whole = self.pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let lines: Vec<_> = self.pending.drain(..whole).collect();
        for line in String::from_utf8_lossy(&lines).lines() {
            let Some(data) = line.strip_prefix("data:") else { continue };
            self.events += 1;
            if data.contains("\"usage\"") {
                self.read_value(data.as_bytes());
            }
        }
    }

    fn read_value(&mut self, json: &[u8]) {
        let value: Value = serde_json::from_slice(json).unwrap_or_default();
        let places = [&value["usage"], &value["message"]["usage"], &value["response"]["usage"]];
        let Some(usage) = places.into_iter().find(|usage| usage.is_object()) else { return };
        let count = |paths: &[&str]| {
            paths.iter().find_map(|path| usage.pointer(path)?.as_u64()).unwrap_or_default()
        };
        // OpenAI counts cached tokens among the input, and Anthropic beside it.
        let cached_input =
            count(&["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens"]);
        let input = count(&["/input_tokens", "/prompt_tokens"]).saturating_sub(cached_input);
        let Tokens { input: all_input, cache_read, cache_write, output } = self.tokens;
        self.tokens = Tokens {
            input: all_input.max(input),
            cache_read: cache_read.max(cached_input).max(count(&["/cache_read_input_tokens"])),
            cache_write: cache_write.max(count(&["/cache_creation_input_tokens"])),
            output: output.max(count(&["/output_tokens", "/completion_tokens"])),
        };
        self.is_final =
            !matches!(value["type"].as_str(), Some("message_start" | "response.created"));
    }

    /// The tokens, once the answer has given them all.
    pub fn final_tokens(&self) -> Option<Tokens> {
        if self.is_final { Some(self.tokens) } else { None }
    }

    /// A provider bills an answer that nobody reads to its end, so that one is estimated.
    pub fn finish(&mut self, request_bytes: usize) -> Tokens {
        let whole = std::mem::take(&mut self.pending);
        if self.is_stream == Some(false) {
            self.read_value(&whole);
        }
        let mut tokens = self.tokens;
        if !self.is_final {
            if tokens == Tokens::default() {
                tokens.input = (request_bytes / BYTES_PER_TOKEN) as u64;
            }
            tokens.output = tokens.output.max(self.events);
        }
        tokens
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(answer: &str) -> [u64; 4] {
        let mut reader = UsageReader::default();
        answer.as_bytes().chunks(7).for_each(|piece| reader.read(piece));
        let Tokens { input, cache_read, cache_write, output } = reader.finish(400);
        [input, cache_read, cache_write, output]
    }

    #[test]
    fn each_api_gives_its_usage_in_its_own_way() {
        let messages = concat!(
            "event: message_start\r\n",
            r#"data: {"type":"message_start","message":{"usage":{"input_tokens":1,"#,
            r#""cache_read_input_tokens":2,"cache_creation_input_tokens":3,"output_tokens":1}}}"#,
            "\r\n\r\n",
            r#"data: {"type":"message_delta","usage":{"output_tokens":40}}"#,
            "\n\n",
        );
        assert_eq!(tokens(messages), [1, 2, 3, 40]);
        let responses = concat!(
            r#"data: {"type":"response.completed","response":{"usage":{"input_tokens":10,"#,
            r#""input_tokens_details":{"cached_tokens":8},"output_tokens":5}}}"#,
            "\n\n",
        );
        assert_eq!(tokens(responses), [2, 8, 0, 5]);
        let chat = "{\n\"usage\": {\"prompt_tokens\": 6,\n\"completion_tokens\": 7}\n}";
        assert_eq!(tokens(chat), [6, 0, 0, 7]);
    }

    #[test]
    fn an_answer_that_is_cut_off_is_not_free() {
        assert_eq!(tokens(&"data: {\"delta\":\"word\"}\n\n".repeat(9)), [100, 0, 0, 9]);
    }
}
