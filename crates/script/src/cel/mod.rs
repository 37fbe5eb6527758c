//! Tests objects with the CEL expressions of Flux's health checks and dependencies.

mod child;
mod evaluate;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Semaphore;

pub use self::child::answer_cel_request;
use crate::{Error, Fault, once};

/// Bounds the memory that all children can take together.
const MOST_CHILDREN: usize = 4;
/// For one child, so that sound expressions never add up to its limits.
const MOST_CASES: usize = 256;
const MOST_BYTES: usize = 2 << 20;

/// The inner error says why the expression has no answer, and quotes nothing of the object.
type Outcome = Result<bool, String>;

#[derive(Clone, Debug)]
pub struct Cel {
    program: PathBuf,
    children: Arc<Semaphore>,
}

impl Cel {
    /// `program` is our own binary; it is run as `<program> cel-tests`, which must call [`answer_cel_request`].
    pub fn new(program: PathBuf) -> Self {
        Self { program, children: Arc::new(Semaphore::new(MOST_CHILDREN)) }
    }

    /// Each case is an expression and an object whose fields are its variables. Cases that share their object should
    /// be neighbours, as it is then sent once.
    ///
    /// An expression that does not compile, or fails on its object, costs only that case. One that passes the limits
    /// costs all.
    pub async fn test(&self, cases: &[(&str, &Value)]) -> Result<Vec<Outcome>, Error> {
        let mut outcomes = Vec::with_capacity(cases.len());
        while let Some(ahead @ [(first, _), ..]) = cases.get(outcomes.len()..) {
            let _turn = self.children.acquire().await;
            let (request, count) = request(ahead);
            let asked = once::ask(&self.program, "cel-tests", request).await;
            let (output, status) = asked.map_err(|fault| Error::in_cel(first, fault))?;
            let answers = serde_json::Deserializer::from_slice(&output).into_iter::<Outcome>().map_while(Result::ok);
            let answers: Vec<_> = answers.take(count).collect();
            if let Some((expression, _)) = ahead[..count].get(answers.len()) {
                return Err(Error::in_cel(expression, once::fault(status)));
            }
            outcomes.extend(answers);
        }
        Ok(outcomes)
    }
}

/// Lines of JSON for the first cases, and how many those are. A text is an expression, for the object before it.
fn request(cases: &[(&str, &Value)]) -> (String, usize) {
    let (mut request, mut count, mut last) = (String::new(), 0, None::<&Value>);
    for (expression, object) in cases.iter().take(MOST_CASES) {
        if !last.is_some_and(|last| std::ptr::eq(last, *object)) {
            if request.len() > MOST_BYTES {
                break;
            }
            request.push_str(&if object.is_object() { format!("{object}\n") } else { "{}\n".to_owned() });
        }
        request.push_str(&format!("{}\n", Value::from(*expression)));
        (count, last) = (count + 1, Some(*object));
    }
    (request, count)
}

fn complaint(expression: &str, fault: Fault) -> String {
    Error::in_cel(expression, fault).to_string()
}
