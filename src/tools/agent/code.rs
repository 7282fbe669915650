//! Tools that run code.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::guest::{MimeBundle, MimeData};
use crate::sandbox::{Error, Language, Run, Timeout};
use crate::tools::arguments::lenient;
use crate::tools::definition::Tool;
use crate::tools::excerpt::answer_for;
use crate::tools::{Answer, Call};

#[derive(Deserialize, ToSchema)]
pub struct PythonContext {
    /// Python source.
    code: String,
    /// Seconds that it may run, at most 3600. Default 60.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    timeout: Option<Timeout>,
}

impl Tool for PythonContext {
    const NAME: &str = "python_context";
    const DESCRIPTION: &str = "Run Python 3.15 as a notebook cell in /home/user. Variables, imports and files last \
        between calls, so load data once and explore it in steps. Returns stdout, stderr, any error, and results: \
        matplotlib charts as images, and the value of the last expression. It has numpy, pandas (with Parquet), \
        matplotlib, seaborn, plotly, scipy, scikit-learn, statsmodels, sympy, networkx, Pillow, openpyxl, python-docx, \
        python-pptx, pdfplumber, pypdf, reportlab, bs4, lxml, sqlite3 and pytest. Code has no network. %pip installs \
        pure Python packages that the operator offers, and never native ones such as pyarrow, torch or opencv.";

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        execute(call, Run::python(self.code), self.timeout).await
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RunCode {
    /// A whole program.
    code: String,
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = Interpreter, inline, required = false)]
    language: Option<Interpreter>,
    /// Seconds that it may run, at most 3600. Default 60.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    timeout: Option<Timeout>,
}

/// Default python.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Interpreter {
    #[serde(alias = "py", alias = "python3")]
    Python,
    #[serde(alias = "javascript", alias = "js", alias = "nodejs")]
    Node,
    #[serde(alias = "ts")]
    Typescript,
}

impl Tool for RunCode {
    const NAME: &str = "run_code";
    const DESCRIPTION: &str = "Run a self-contained Python, Node 20 or TypeScript program in /home/user. It starts with \
        no variables and keeps none, but the files that it writes stay. To build on earlier results, use python_context \
        instead. Returns stdout, stderr, any error, and results: charts, and the value of the last expression. Python \
        has the same packages as python_context. Code has no network.";

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        let language = match self.language {
            None | Some(Interpreter::Python) => Language::Python,
            Some(Interpreter::Node) => Language::Javascript,
            Some(Interpreter::Typescript) => Language::Typescript,
        };
        execute(call, Run { context: None, ..Run::new(language, self.code) }, self.timeout).await
    }
}

#[derive(Deserialize, ToSchema)]
pub struct Terminal {
    /// A bash command line, or a script of many lines.
    command: String,
    /// Seconds that it may run, at most 3600. Default 60.
    #[serde(default, deserialize_with = "lenient")]
    #[schema(value_type = u16, required = false, minimum = 1, maximum = 3600)]
    timeout: Option<Timeout>,
}

impl Tool for Terminal {
    const NAME: &str = "terminal";
    const DESCRIPTION: &str = "Run a command in GNU bash. Each call is a fresh shell in /home/user: files and background \
        jobs last between calls, but cd and variables do not. Returns stdout, stderr and exit_code. It has coreutils, \
        grep, sed, awk, find, diff, patch, tar, gzip, xz, zip, jq, bc, ps, make, python, pytest, node and tsx. There is \
        no network, git, apt or C compiler. pip and npm install pure packages that the operator offers.";

    async fn call(self, call: &Call) -> Result<Answer, Error> {
        execute(call, Run::bash(self.command), self.timeout).await
    }
}

async fn execute(call: &Call, run: Run, timeout: Option<Timeout>) -> Result<Answer, Error> {
    let (sandbox, _alive) = call.sandbox().await?;
    let language = run.language;
    let mut execution =
        call.run(&sandbox, Run { timeout: timeout.unwrap_or_default(), ..run }).await?;
    execution.displays.iter_mut().chain(&mut execution.result).for_each(spare_tokens);
    Ok(answer_for(&execution, language))
}

/// Leaves out the forms that would cost a model many tokens and tell it nothing.
fn spare_tokens(bundle: &mut MimeBundle) {
    if bundle.get("application/vnd.plotly.v1+json").is_some() {
        let note = "A Plotly figure, which you cannot see. Use matplotlib to look, or write_html() to hand it over.";
        bundle.0 = [("text/plain".into(), MimeData::Text(note.into()))].into();
    }
    // The text of an object that has only HTML to show is its bare `repr`.
    if bundle.get("text/plain").is_some_and(|plain| !plain.starts_with('<')) {
        bundle.0.remove("text/html");
    }
}
