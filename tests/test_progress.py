from smartnoise_jax import progress


def test_the_time_left_leaves_out_the_start_up(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    steps = [(0, 0), (0.01, 60), (0.1, 100), (0.12, 104), (0.2, 120), (0.9, 260), (1, 280)]
    with progress.progress_bar() as report:
        for number, (share, seconds) in enumerate(steps):
            now = seconds
            report(f"arm{number}", share)
    assert capsys.readouterr().err.splitlines() == [
        "  0% arm0",
        "  1% arm1",
        " 10% arm2",
        " 12% arm3",
        " 20% arm4, about 3 min left",
        " 90% arm5, about 20 s left",
        "100% arm6",
    ]
