import gc
import signal


def main() -> None:
    # Ctrl-C during the imports has nothing to keep, and would end in a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Most objects come of imports and live to the end, so searching them for cycles is wasted.
    gc.set_threshold(50_000)
    from harness import cli

    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
