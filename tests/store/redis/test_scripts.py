import re
import shutil

import pytest

from tickwheel import TickwheelError
from tickwheel.internal.store.redis import scripts
from tickwheel.internal.store.redis.scripts import STORE_FOLDER, load_script

FILES = sorted(STORE_FOLDER.glob("*/*.lua"))
NAMES = [f"{file.parent.name}/{file.stem}" for file in FILES if file.parent.name != "lua_lib"]


async def test_redis_compiles_every_script(bench):
    assert "jobs/submit" in NAMES
    for name in NAMES:
        for script in (load_script(name), load_script(name, True)):
            assert await bench.store.shards.redis.script_load(script.source) == script.sha, name


def test_every_name_that_is_taken_from_a_module_is_defined_there():
    """Lua would take a misspelt one for nil, and a linter cannot see into a module."""
    for file in FILES:
        code = re.sub(r"--.*", "", file.read_text())
        for module in re.findall(r'require\("(\w+)"\)', code):
            source = (STORE_FOLDER / "lua_lib" / f"{module}.lua").read_text()
            defined = {*re.findall(rf"^function {module}\.(\w+)", source, re.M), *re.findall(r"(\w+) = ", source)}
            assert set(re.findall(rf"(?<![\w.]){module}\.(\w+)", code)) <= defined, (file.name, module)


def test_the_readme_names_every_script_module_and_redis_key():
    readme = (STORE_FOLDER / "README.md").read_text()
    stored_names = re.findall(
        r'(?:prefix|moved)\)? \.\. "([\w-]+)', (STORE_FOLDER / "lua_lib" / "redis_keys.lua").read_text()
    )

    assert [file.name for file in FILES if not re.search(rf"[`/]{file.stem}(\.lua)?`", readme)] == []
    assert [name for name in stored_names if not re.search(rf"`{name}[`:]", readme)] == []


@pytest.mark.parametrize("shards", [[0], [0, 1]])
@pytest.mark.parametrize(
    ("file", "sound", "broken"),
    [
        ("lua_lib/ownership.lua", '"HMGET"', '"NO-SUCH-COMMAND"'),
        ("cluster/own_shard.lua", "args.lease_ms or 0", "args.nothing.lease_ms"),
    ],
)
async def test_an_error_names_the_source_file_and_line(bench, tmp_path, monkeypatch, shards, file, sound, broken):
    copy = shutil.copytree(STORE_FOLDER, tmp_path / "store")
    before, _, after = (copy / file).read_text().partition(sound)
    (copy / file).write_text(before + broken + after)
    line = before.count("\n") + 1
    monkeypatch.setattr(scripts, "STORE_FOLDER", copy)
    monkeypatch.setattr("tickwheel.internal.store.redis.shards.load_script", load_script.__wrapped__)

    with pytest.raises(TickwheelError, match=rf"a script failed in Redis .* {file}:{line}\b"):
        await bench.store.members.own("planner", shards, "planner-1", 1000)


async def test_one_call_on_every_shard_deals_with_one_batch_in_all(bench):
    for _ in range(3):
        await bench.submit_many([{"type": "job", "expires_at": bench.clock.text(5)}] * 500)
    bench.clock.advance(10)

    assert await bench.store.wheel.reclaim(bench.shards, 10**15) == (0, True)
    assert 0 < (await bench.counts()).skipped <= 1000
