"""Texts of s.toml that both gridgemm and gridgemm-study refuse, and what they say."""

KEY = "a" + ".a" * 200_000
NESTED = "s.toml:2: a key or a value is nested more than 8 levels deep"
BEYOND_LIMITS = {
    "size": ("#" * (2**20 + 1), "s.toml is over 1 MiB"),
    "key": (f"# it's\n{KEY} = 1", NESTED),
    "quoted key": ("\n" + "'a' . " * 100_000 + "a = 1", NESTED),
    "table": (f"\n[{KEY}]", NESTED),
    "arrays": ("\na = " + "[" * 200_000, NESTED),
    "inline tables": ("\na = " + "{a = " * 100_000, NESTED),
    "after strings": (f'\nx = {{a = "\\"#", b = \'\\\', c = """"a"""", d = "", {KEY} = 1}}', NESTED),
}
