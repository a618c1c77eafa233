//! Answers each line of standard input, as one conversation. The argument is the model's `tokenizer.json`.

mod conversation;

use anyhow::{Context, Error, Result};
use conversation::Conversation;
use std::io::{Write, stdin, stdout};
use std::time::Instant;
use tokenizers::Tokenizer;

/// SmolLM2 and Qwen mark their turns in this way, which is called ChatML.
const END_OF_TURN: &str = "<|im_end|>";
const OPENING: &str = "<|im_start|>system\nYou are a helpful assistant.";

/// Ends the turn before, and starts the model's.
fn turn(question: &str) -> String {
    format!("{END_OF_TURN}\n<|im_start|>user\n{question}{END_OF_TURN}\n<|im_start|>assistant\n")
}

fn answer(conversation: &mut Conversation, tokenizer: &Tokenizer, prompt: &str) -> Result<()> {
    let end = tokenizer.token_to_id(END_OF_TURN).context("the tokenizer does not know ChatML")?;
    let prompt = tokenizer.encode(prompt, false).map_err(Error::msg)?;
    let (&last, earlier) = prompt.get_ids().split_last().context("the prompt is empty")?;

    let start = Instant::now();
    conversation.extend(earlier)?;
    let prefill_rate = earlier.len() as f64 / start.elapsed().as_secs_f64();

    let start = Instant::now();
    let mut text = tokenizer.decode_stream(true);
    let mut token = conversation.next_after(last)?;
    let mut count = 1;
    while token != end && conversation.room() > 0 {
        print!("{}", text.step(token).map_err(Error::msg)?.unwrap_or_default());
        stdout().flush()?;
        token = conversation.next_after(token)?;
        count += 1;
    }
    let decode_rate = f64::from(count) / start.elapsed().as_secs_f64();
    println!();
    eprintln!("[{} tokens read at {prefill_rate:.0} a second, {count} written at {decode_rate:.0}]", earlier.len());
    Ok(())
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("give the path of tokenizer.json")?;
    let tokenizer = Tokenizer::from_file(&path).map_err(Error::msg).with_context(|| format!("cannot read {path}"))?;
    let mut conversation = Conversation::new();
    let mut opening = OPENING;
    eprintln!("Ask a question.");
    for question in stdin().lines() {
        answer(&mut conversation, &tokenizer, &format!("{opening}{}", turn(&question?)))?;
        opening = "";
    }
    Ok(())
}
