"""Checks the docs, and the examples of the released docs, against the code."""

import ast
import inspect
import re
import runpy
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import skipflow
from skipflow.cli import main
from skipflow.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README, CHANGELOG = ROOT / "README.md", ROOT / "CHANGELOG.md"
MANUAL_PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
RELEASED_EXAMPLES = ROOT / "tests/released/docs_examples.md"
EXAMPLE_PAGES = [*MANUAL_PAGES, RELEASED_EXAMPLES]


def format_page_id(page):
    return str(page.relative_to(ROOT))


def read_code_blocks(*pages):
    """Return the language and text of each fenced code block."""
    pattern = r"(?ms)^```(\w*)\n(.*?)^```"
    return [block for page in pages for block in re.findall(pattern, page.read_text())]


def find_arguments(program):
    """Return the distinct argument lists with which the shell examples run `program`."""
    scripts = [text for language, text in read_code_blocks(*EXAMPLE_PAGES) if language == "sh"]
    commands = [shlex.split(line, comments=True) for line in "".join(scripts).splitlines()]
    names = (program, f".venv/bin/{program}")
    argument_lists = {
        tuple(words[index + 1 :])
        for words in commands
        for index, word in enumerate(words)
        if word in names
    }
    assert argument_lists
    return sorted(argument_lists)


def read_section(page, heading):
    """Return the text under `heading`, up to the next heading of the same level."""
    level = heading.split()[0]
    (section,) = re.findall(rf"(?ms)^{re.escape(heading)}\n(.*?)(?=^{level} |\Z)", page.read_text())
    return section


def read_table_names(text, header, column=0):
    """Return the code-formatted names in one column of the table that starts with `header`."""
    (table,) = re.findall(rf"(?m)^\| {header} \|.*\n((?:\|.*\n)+)", text)
    cells = [row.split("|")[column + 1] for row in table.splitlines()]
    return re.findall(r"`(\w+)`", " ".join(cells))


def find_links(page):
    """Return the target file and the anchor of each local link."""
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def test_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, text in read_code_blocks(DOCS / "tutorial.md"):
        if language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.splitlines():
                assert main(shlex.split(line)[1:]) == 0, line
    output = capsys.readouterr().out
    assert re.findall(r"Conv +(\w+):", output) == ["fpga", "fpga"]
    assert re.search(r"sparse input: \d+ cycles; dense input: \d+ cycles", output)
    assert list(tmp_path.glob("design/hdl/segment0/*.sv"))
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("arguments", find_arguments("skipflow"), ids=" ".join)
def test_documented_command_parses(arguments):
    assert build_parser().parse_args(arguments).command == arguments[0]


@pytest.mark.parametrize("arguments", find_arguments("make"), ids=" ".join)
def test_documented_make_target_uses_its_variables(arguments):
    makefile, (target, *assignments) = (ROOT / "Makefile").read_text(), arguments
    (recipe,) = re.findall(rf"(?m)^(?:\w+ )*{target}(?: \w+)*:.*\n((?:\t.*\n)*)", makefile)
    variables = [assignment.partition("=")[0] for assignment in assignments]
    assert [variable for variable in variables if f"$({variable})" not in recipe] == []


@pytest.mark.parametrize("arguments", find_arguments("python"), ids=" ".join)
def test_documented_script_exists(arguments, monkeypatch):
    if arguments[0] != "-m":
        assert (ROOT / arguments[0]).is_file()
    elif arguments[1] != "experiments":
        assert find_spec(arguments[1])
    else:
        # argparse validates the experiment's name before it reaches --help.
        monkeypatch.setattr(sys, "argv", [*arguments[1:], "--help"])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_module("experiments", run_name="__main__")


@pytest.mark.parametrize("pages", [MANUAL_PAGES, [RELEASED_EXAMPLES]], ids=["current", "released"])
def test_documented_python_calls_bind(pages):
    source = "".join(text for language, text in read_code_blocks(*pages) if language == "python")
    nodes, callables = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "skipflow":
            exec(ast.unparse(node), callables)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "skipflow":
            callables[ast.unparse(node)] = getattr(skipflow, node.attr)
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in callables
    ]
    assert len(calls) > 20
    for call in calls:
        keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
        inspect.signature(callables[ast.unparse(call.func)]).bind(*call.args, **keywords)


@pytest.mark.parametrize("name", skipflow.__all__)
def test_api_reference_lists_parameters(name):
    page = (DOCS / "reference/python-api.md").read_text()
    (parameters,) = re.findall(rf"(?m)^\| `{name}(\(.*?\))?` \|", page)
    if parameters and parameters != "(...)":
        documented = re.findall(r"[(,] ?\**([a-z_]+)", parameters)
        assert documented == list(inspect.signature(getattr(skipflow, name)).parameters)


def test_command_reference_lists_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"(?m)^    (\w+)", capsys.readouterr().out)
    documented = read_table_names((DOCS / "reference/commands.md").read_text(), "Command")
    assert sorted(documented) == sorted(commands)


@pytest.mark.parametrize(
    ("page", "module"),
    [("rtl", "sf_im2col"), ("rtl", "sf_mac_array"), ("tile-restorer", "sf_tile_restorer")],
)
def test_rtl_reference_lists_parameters_and_ports(page, module):
    section = read_section(DOCS / f"reference/{page}.md", f"## `{module}`")
    (path,) = ROOT.glob(f"rtl/**/{module}.sv")
    source = re.sub(r"//.*", "", path.read_text()).partition("\n);")[0]
    parameters = re.findall(r"\bparameter\b.*?(\w+) *=", source)
    ports = re.findall(r"(?m)^ *(?:input|output)\b.*?(\w+),? *$", source)
    assert sorted(read_table_names(section, "Parameter")) == sorted(parameters)
    assert read_table_names(section, "Port") == ports


def read_hls_declaration(name):
    """Return the template parameter names and argument names of an HLS function or struct."""
    source = "".join(path.read_text() for path in sorted(ROOT.glob("hls/*.hpp")))
    pattern = rf"template <([^<>]*)>\s*(?:struct {name}\b|void {name}\(([^()]*)\))"
    (declaration,) = re.findall(pattern, re.sub(r"//.*", "", source))
    return [re.findall(r"(\w+)(?: = [\w:]+)?\s*(?:,|$)", text) for text in declaration]


@pytest.mark.parametrize(
    "struct",
    ["Axis", "Window", "Shape", "DenseShape", "Weights", "Packing", "LutMultiplier", "LutCoding"],
)
def test_hls_reference_lists_struct_parameters(struct):
    pattern = rf"(?m)^\| `sf::{struct}` \|.*\n(?:\| \|.*\n)+"
    (rows,) = re.findall(pattern, (DOCS / "reference/hls.md").read_text())
    documented = read_table_names(f"| Template |\n{rows}", "Template", column=1)
    assert documented == read_hls_declaration(struct)[0]


@pytest.mark.parametrize("function", ["im2col", "dense_im2col", "mac_array"])
def test_hls_reference_lists_function_parameters(function):
    section = read_section(DOCS / "reference/hls.md", f"## `sf::{function}` (`sf_{function}.hpp`)")
    parameters, arguments = read_hls_declaration(function)
    # The compiler deduces these template parameters from the arguments.
    deduced = {"SkipValueTable", "WeightTable", "InitialValueTable", "ActivationType"}
    expected = [name for name in parameters if name not in deduced] + arguments
    assert read_table_names(section, "Parameter or argument") == expected


@pytest.mark.parametrize("page", [*MANUAL_PAGES, CHANGELOG], ids=format_page_id)
def test_links_resolve(page):
    for target, anchor in find_links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, target


def test_every_page_is_in_an_index():
    links = find_links(README) + find_links(DOCS / "results/README.md")
    assert set(MANUAL_PAGES) - {target for target, _ in links} == {README}


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=format_page_id)
def test_cited_source_paths_exist(page):
    directories = "bench|cosim|docs|examples|experiments|formal|hls|python|rtl|scripts|tests"
    paths = re.findall(rf"`((?:{directories})/[\w./*-]*)`", page.read_text())
    # NAME is a placeholder for a file that the reader creates.
    assert [path for path in paths if "NAME" not in path and not any(ROOT.glob(path))] == []
