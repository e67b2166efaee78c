import signal


def main() -> None:
    # Ctrl-C during the imports has nothing to keep, and would end in a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from harness import cli

    cli.main()


if __name__ == "__main__":
    main()
