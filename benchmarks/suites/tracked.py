"""Figures measured for all of their cases in one process, since importing Numba is slow.

asv tells caches apart by the line that defines `setup_cache`, so each class has its own.
"""

from .. import figures


class _Tracked:
    param_names = ("case",)

    def __init_subclass__(cls, figure):
        cls.figure, cls.params, cls.unit = figure, list(figure.cases), figure.unit

    def track_value(self, measured, case):
        return measured[case]


class Throughput(_Tracked, figure=figures.WORKLOAD_THROUGHPUT):
    def setup_cache(self):
        return self.figure.measure()


class FunctionThroughput(_Tracked, figure=figures.FUNCTIONS):
    def setup_cache(self):
        return self.figure.measure()


class Scratch(_Tracked, figure=figures.SCRATCH):
    def setup_cache(self):
        return self.figure.measure()


class Compiles(_Tracked, figure=figures.COMPILES):
    def setup_cache(self):
        return self.figure.measure()


class Disturbed(_Tracked, figure=figures.DISTURBED):
    def setup_cache(self):
        return self.figure.measure()


class TwoThreads(_Tracked, figure=figures.TWO_THREADS):
    def setup_cache(self):
        return self.figure.measure()


class Tenfold(_Tracked, figure=figures.TENFOLD):
    def setup_cache(self):
        return self.figure.measure()


class WindowCost(_Tracked, figure=figures.WINDOW_COST):
    def setup_cache(self):
        return self.figure.measure()


class StartUp(_Tracked, figure=figures.START_UP):
    def setup_cache(self):
        return figures.START_UP.measure(), figures.START_UP_RATIO.measure()

    def track_value(self, measured, case):
        return measured[0][case]


class StartUpRatio(StartUp, figure=figures.START_UP_RATIO):
    def track_value(self, measured, case):
        return measured[1][case]
