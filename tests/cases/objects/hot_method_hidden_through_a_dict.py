# One site meets an object with a dict, then one without. The first can still hide the method.
class Engine:
    def find(self):
        return "class"


def call(engine):
    return engine.find()


plain, opened = Engine(), Engine()
vars(opened)
for _ in range(3):
    print(call(opened), call(plain))
opened.find = lambda: "own"
print(call(opened), call(plain))
