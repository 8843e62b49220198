"""Joins the page's files into C arrays: embed.py PAGE.html STYLE.css SCRIPT.js... OUTPUT.c"""
import base64
import hashlib
import pathlib
import re
import sys


def joined(scripts: list[str]) -> str:
    """One script from modules, whose top-level names therefore have to differ."""
    text = re.sub(r"^import [^;]*;\n|^export ", "", "\n".join(scripts), flags=re.MULTILINE)
    return re.sub(r"^ */\*\*((?!\*/).)*\*/\n", "", text, flags=re.MULTILINE | re.DOTALL)


def c_array(name: str, text: str) -> str:
    return f"const unsigned char {name}[] = {{{','.join(map(str, text.encode()))},0}};\n"


def main() -> None:
    page, style, *scripts = (pathlib.Path(path).read_text(encoding="utf-8") for path in sys.argv[1:-1])
    script = joined(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    before, after = page.replace("@DIGEST@", digest).replace("/*@STYLE@*/", style).split("@DATA@")
    after = after.replace("/*@SCRIPT@*/", script)
    source = c_array("page_before_data", before) + c_array("page_after_data", after)
    pathlib.Path(sys.argv[-1]).write_text(source)


if __name__ == "__main__":
    main()
