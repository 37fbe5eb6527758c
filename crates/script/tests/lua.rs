//! Runs scripts through real children: this very program, when it is called as `lua-scripts`.
#![allow(clippy::unwrap_used)]

use std::borrow::Cow;
use std::process::ExitCode;

use serde_json::{Value, json};
use wharf_script::{Lua, LuaCall, LuaFault, answer_lua_requests};

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("lua-scripts") {
        return answer_lua_requests();
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let lua = Lua::new(std::env::current_exe().unwrap());
    macro_rules! run {
        ($($test:ident),* $(,)?) => { $(runtime.block_on($test(&lua)); println!("test {} ... ok", stringify!($test));)* };
    }
    run![
        an_object_comes_back_as_it_went_in,
        scripts_for_gopher_lua_run,
        nothing_outside_is_in_reach,
        faults_are_named_and_quote_no_value,
        no_script_outlasts_the_limits,
        a_call_that_is_given_up_leaves_no_answer_behind,
    ];
    ExitCode::SUCCESS
}

fn object() -> Value {
    json!({"none": [], "empty": {}, "n": 3, "half": 0.5, "list": [{"b": true}, "é"], "password": "hunter2"})
}

async fn call(lua: &Lua, source: &str, open_libraries: bool) -> Result<Value, LuaFault> {
    let globals = [("obj".into(), Cow::Owned(object()))].into();
    lua.run(&LuaCall { source: source.into(), open_libraries, globals }).await
}

async fn run(lua: &Lua, source: &str) -> Result<Value, LuaFault> {
    call(lua, source, true).await
}

async fn an_object_comes_back_as_it_went_in(lua: &Lua) {
    assert_eq!(run(lua, "left = 1; print('noise'); return obj").await, Ok(object()));
    assert_eq!(run(lua, "return left").await, Ok(Value::Null));
    for source in
        ["local t = {}; t.t = t; return t", "return {1, a = 2}", "return {[2] = 1}", "return print", "return 0/0"]
    {
        assert!(matches!(run(lua, source).await, Err(LuaFault::Unfit(_))), "{source}");
    }
    assert!(matches!(run(lua, "return ('x'):rep(5e6)").await, Err(LuaFault::Unfit(_))));
}

async fn scripts_for_gopher_lua_run(lua: &Lua) {
    for (source, expected) in [
        ("for i = 1, 2 do if i == 1 then goto continue end do return i end ::continue:: end", json!(2)),
        ("return obj.n .. '/' .. 6 / 2 .. ' ' .. obj.half", json!("3/3 0.5")),
        ("return table.getn(obj.list) + select('#', unpack(obj.list))", json!(4)),
        ("-- it's\nreturn '\\.\\\\.\\'' .. [=[\\.]]']=] --[[ \" ]] .. \"\\-\"", json!(".\\.'\\.]]'-")),
        ("return string.format('%v %d%%v', true, 2)", json!("true 2%v")),
        ("local s = ''; for k in pairs({c = 1, a = 1, b = 1, 'x'}) do s = s .. k end; return s", json!("1abc")),
        ("return require('os').time({year = 1970, month = 1, day = 2, hour = 0})", json!(86400)),
        ("return os.date('!%Y-%m-%dT%XZ', 60)", json!("1970-01-01T00:01:00Z")),
        ("return 1, 2", json!(2)),
    ] {
        assert_eq!(run(lua, source).await, Ok(expected), "{source}");
    }
}

async fn nothing_outside_is_in_reach(lua: &Lua) {
    let names = "io debug package dofile loadfile load loadstring os.execute os.getenv os.exit os.remove string.dump";
    for name in names.split(' ').chain(["require('os').execute"]) {
        assert_eq!(run(lua, &format!("return type({name})")).await, Ok(json!("nil")), "{name}");
    }
    assert!(run(lua, "return require('io')").await.unwrap_err().detail().unwrap().contains("not found"));
    assert!(matches!(run(lua, "\u{1b}Lua").await, Err(LuaFault::Invalid(_))));
    for source in ["return string.len('a')", "return obj.password:len()", "return math.pi"] {
        assert!(call(lua, source, false).await.unwrap_err().detail().unwrap().contains("useOpenLibs"), "{source}");
    }
}

async fn faults_are_named_and_quote_no_value(lua: &Lua) {
    let fault = run(lua, "\nerror(obj.password)").await.unwrap_err();
    assert_eq!((fault.to_string().as_str(), fault.detail()), ("fails on line 2", Some("hunter2")));
    assert!(!format!("{fault:?}").contains("hunter2"));
    assert!(run(lua, "\n\nif then").await.unwrap_err().to_string().starts_with("does not compile: line 3: "));
    let absent = run(&Lua::new("/nonexistent/wharf".into()), "return 1").await;
    assert!(matches!(absent, Err(LuaFault::Unavailable(_))));
}

async fn no_script_outlasts_the_limits(lua: &Lua) {
    for source in [
        "while true do pcall(function() while true do end end) end",
        "return ('a'):rep(200):find(('.-'):rep(20) .. 'b')",
        "local s = 'x'; while true do s = s .. s end",
    ] {
        assert_eq!(run(lua, source).await, Err(LuaFault::Exhausted), "{source}");
        assert_eq!(run(lua, "return 1").await, Ok(json!(1)));
    }
}

async fn a_call_that_is_given_up_leaves_no_answer_behind(lua: &Lua) {
    tokio::select! {
        biased;
        _ = run(lua, "for i = 1, 1e6 do end return 'late'") => {}
        () = std::future::ready(()) => {}
    }
    assert_eq!(run(lua, "return 1").await, Ok(json!(1)));
}
