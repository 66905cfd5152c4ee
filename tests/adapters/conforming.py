import memobench as mb


def faults(adapter):
    """Return the checks that the adapter does not pass, with their details."""
    checks = mb.testing.check_adapter(adapter, timeout=60)
    assert len(checks) >= 5, checks.to_string()
    return {row.check: (row.status, row.detail) for row in checks.itertuples() if row.status != "ok"}
