"""Print how fastpool starts, compiles, shares the machine and scales."""

import argparse

from . import figures

_TOPICS = {
    "start-up": [figures.START_UP, figures.START_UP_RATIO],
    "compiles": [figures.COMPILES],
    "threads": [figures.DISTURBED, figures.TWO_THREADS],
    "scaling": [figures.TENFOLD, figures.WINDOW_COST],
    "memory": [figures.SCRATCH],
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.behaviour", description=__doc__)
    parser.add_argument("--only", action="append", choices=_TOPICS, help="may be repeated")
    for topic in parser.parse_args().only or _TOPICS:
        for figure in _TOPICS[topic]:
            print(f"{figure.title} ({figure.unit})", flush=True)
            for case, value in figure.measure().items():
                print(f"  {case:28}{value:12{',' if isinstance(value, int) else '.3f'}}")


if __name__ == "__main__":
    main()
