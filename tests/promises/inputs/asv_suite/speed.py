def time_plain():
    sorted(range(9))


class Sizes:
    params = ([1, 2], ["a", int])
    param_names = ("n", "kind")

    def time_it(self, n, kind):
        sorted(range(n))
