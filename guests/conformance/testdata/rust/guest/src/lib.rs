//! The conformance guest in Rust.

use std::cell::Cell;

use bridle_guest::{
    json, Config, ContextRequest, Decision, EffectKind, ErrorCode, Event, Grants, Guest, Hook,
    Host, HostError, HttpRequest, Item, Refresh, Result, ToolSpec, Value,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    greeting: Option<String>,
}

#[derive(Deserialize)]
struct Args {
    op: String,
}

pub fn new(config: Config) -> Result<Guest> {
    let greeting = config
        .decode::<Settings>()?
        .greeting
        .unwrap_or("hello ".into());
    let calls = Cell::new(0);
    let count = ToolSpec::new("count", "", Value::Null);
    let asking = ToolSpec::new("ask", "Ask the host.", json!({ "type": "object" }));
    Ok(Guest::new()
        .hook(Event::PrePrompt, move |_, hook| {
            Ok(Decision::RewriteText {
                text: greeting.clone() + &hook.text,
            })
        })
        .hook(Event::PreToolUse, judge)
        .context(Refresh::OnChange, provide)
        .tool(count, move |_, _: Value| {
            calls.set(calls.get() + 1);
            Ok(calls.get().to_string())
        })
        .tool(asking, ask)
        .section("style", "Be brief.")
        .needs(Grants {
            rewrite: true,
            read: vec!["*.md".into()],
            ..Grants::default()
        }))
}

fn judge(_: &Host, hook: Hook) -> Result<Decision> {
    let Hook {
        call_id,
        cwd,
        turn,
        step,
        recheck,
        ..
    } = &hook;
    match hook.tool.as_str() {
        "ask" => Ok(Decision::ask("sure?")),
        "exits" => {
            let mut exits = Vec::new();
            for effect in &hook.effects {
                if effect.kind == EffectKind::Port {
                    exits.push(format!("port {}", effect.url));
                } else if effect.process {
                    exits.push(format!("process {}", effect.url));
                }
            }
            Ok(Decision::ask(exits.join(", ")))
        }
        "flags" => Ok(Decision::ask(format!(
            "{} {} {}",
            hook.observed, hook.checkpointed, hook.confined
        ))),
        "block" => {
            let (shell, write) = (&hook.effects[0], &hook.effects[1]);
            Ok(Decision::block(format!(
                "{} {call_id} {cwd} {turn}.{step} {recheck} {} {} {}",
                hook.caller,
                shell.argv.join("+"),
                shell.argv[shell.unknown[0]],
                write.path
            )))
        }
        "rewrite" => Ok(Decision::RewriteArgs {
            args: json!({ "was": hook.args }),
        }),
        "fail" => Err("out of order".into()),
        "crash" => panic!("on fire"),
        _ => Ok(Decision::Continue),
    }
}

fn provide(_: &Host, request: ContextRequest) -> Result<Vec<Item>> {
    let item = |name| Item::new(format!("{}/{name}", request.folder), &request.query, 0.5);
    Ok(request.touched.iter().map(item).collect())
}

fn ask(host: &Host, Args { op }: Args) -> Result<String> {
    match request(host, &op) {
        Err(error) if error.code == ErrorCode::NotFound => Ok("not found".into()),
        Err(error) if error.code == ErrorCode::Refused => Ok("refused".into()),
        result => Ok(result?),
    }
}

fn request(host: &Host, op: &str) -> Result<String, HostError> {
    Ok(match op {
        "log" => {
            host.log("noted");
            "logged".into()
        }
        "state.get" => host.get_state::<u32>("n")?.unwrap_or(0).to_string(),
        "state.put" => {
            host.put_state("n", 7)?;
            host.put_state("old", ())?;
            "stored".into()
        }
        "clock" => host
            .clock()
            .map(|clock| format!("{} {}", clock.time, clock.unix_ms))?,
        "git.status" => {
            let s = host.git_status()?;
            let first = &s.changes[0];
            format!("{} {} {} {}", s.branch, s.ahead, first.status, first.path)
        }
        "tmux.location" => {
            let at = host.tmux_location()?;
            let name = at.window_name;
            format!("{} {} {name} {}", at.session, at.window, at.pane)
        }
        "session.read" => {
            let s = host.read_session("ab")?;
            let first = &s.messages[0];
            format!("{} {} {} {}", s.id, s.omitted, first.role, first.text)
        }
        "memory.propose" => host.propose_memory("use tabs")?,
        "env" => host.env("NAME")?,
        "read" => host.read("a.md")?,
        "list" => host
            .list(".")?
            .iter()
            .map(|entry| format!("{}:{} ", entry.name, entry.dir))
            .collect(),
        "http" => {
            let mut post = HttpRequest::new("POST", "https://example.com/");
            post.headers.insert("a".into(), "b".into());
            post.body = "ping".into();
            let r = host.http(post)?;
            format!("{} {} {} {}", r.status, r.headers["c"], r.body, r.truncated)
        }
        _ => {
            let result = host.tool("grep", json!({ "pattern": "x" }))?;
            format!("{} {}", result.content, result.is_error)
        }
    })
}
