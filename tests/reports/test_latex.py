import pytest

from fsl.reports.latex import escape


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a_b & 5% #1 $", r"a\_b \& 5\% \#1 \$"),
        (r"\input{x}", r"{\textbackslash}input\{x\}"),
        ("nævus\nβ", r"n{\ae}vus \ensuremath{\beta}"),
        ("ű ǎ", r"\H{u} \v{a}"),
        ("ą Ж \x00", "{[}U+0105] {[}U+0416] {[}U+0000]"),
    ],
)
def test_text_becomes_commands_that_need_no_package(text, latex):
    assert escape(text) == latex
