//! Compiles `proto/*.proto` into the tables of `src/schema.rs`, which cost no memory and no time at start.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use protox::prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    println!("cargo::rerun-if-changed=proto");
    let mut files: Vec<PathBuf> = fs::read_dir("proto")?.map(|entry| Ok(entry?.path())).collect::<Outcome<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "proto"));
    files.sort();
    let pool = protox::Compiler::new(["proto"])?.open_files(files)?.descriptor_pool();
    let mut code = String::new();
    for message in pool.all_messages() {
        let fields: Vec<String> = message.fields().map(|it| field(&it)).collect::<Outcome<_>>()?;
        let passed_over: Vec<u32> = message.reserved_ranges().flatten().collect();
        writeln!(
            code,
            "static {}: Message = Message {{ name: {:?}, is_stored: {}, fields: &[{}], passed_over: &{passed_over:?} }};",
            symbol(&message),
            message.name(),
            message.package_name() == "stored",
            fields.join(", "),
        )?;
    }
    code.push_str("pub static SIGNATURES: &[Signature] = &[\n");
    for service in pool.services() {
        for method in service.methods() {
            let name = format!("{}/{}", service.full_name(), method.name());
            let (request, response) = (symbol(&method.input()), symbol(&method.output()));
            let (takes_stream, gives_stream) = (method.is_client_streaming(), method.is_server_streaming());
            writeln!(
                code,
                "Signature {{ name: {name:?}, request: &{request}, response: &{response}, \
                 takes_stream: {takes_stream}, gives_stream: {gives_stream} }},"
            )?;
        }
    }
    code.push_str("];\n");
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("schema.rs"), code)?)
}

fn symbol(message: &MessageDescriptor) -> String {
    message.full_name().replace('.', "_").to_uppercase()
}

fn field(field: &FieldDescriptor) -> Outcome<String> {
    let kind = match field.kind() {
        Kind::String => "Text".to_owned(),
        Kind::Bytes => "Bytes".to_owned(),
        Kind::Bool => "Bool".to_owned(),
        Kind::Int32 | Kind::Int64 => "Integer".to_owned(),
        Kind::Message(it) if it.package_name() == "known" => it.name().to_owned(),
        Kind::Message(it) if it.is_map_entry() => format!("Map(&{})", symbol(&it)),
        Kind::Message(it) if field.name().starts_with("inline_") => format!("Inline(&{})", symbol(&it)),
        Kind::Message(it) => format!("Message(&{})", symbol(&it)),
        other => return Err(format!("{} is a {other:?}, which is not supported", field.full_name()).into()),
    };
    let is_entry = field.parent_message().is_map_entry();
    let count = match (field.is_list(), field.containing_oneof().is_some() || is_entry) {
        (true, _) => "Many",
        (false, true) => "Optional",
        (false, false) => "Plain",
    };
    Ok(format!(
        "Field {{ number: {}, name: {:?}, kind: Kind::{kind}, count: Count::{count} }}",
        field.number(),
        field.name()
    ))
}
