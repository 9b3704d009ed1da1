import io, pickle


class Tagged:
    def __getstate__(self):
        return "state"

    def __setstate__(self, state):
        self.restored = state


class Text(Tagged, io.TextIOWrapper): pass
class Reader(Tagged, io.BufferedReader): pass


for stream in Text(io.BytesIO()), Reader(io.BytesIO()):
    print([pickle.loads(pickle.dumps(stream, protocol)).restored for protocol in range(6)], stream.closed)
for protocol in 0, 2:
    try:
        pickle.dumps(io.BufferedReader(io.BytesIO()), protocol)
    except TypeError:
        print("refused")
