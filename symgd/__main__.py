import gc

from .cli import main


def run() -> None:
    gc.freeze()  # spares the collector SymPy's many objects, which is a tenth of a short run
    main()


if __name__ == "__main__":
    run()
