import os, sys, tempfile, traceback, zipfile

files = {
    'pack/__init__.py': '__all__ = ["one"]',
    'pack/one.py': 'from . import two\nfrom .deep.three import name',
    'pack/two.py': 'import pack.one',
    'pack/deep/three.py': 'from ..two import __name__ as name',
    'pack/beyond.py': 'from ... import anything',
    'pack/fails.py': '1 / 0',
    'circle.py': 'import circle\ncircle.later',
}
with tempfile.TemporaryDirectory() as folder:
    for name, source in files.items():
        os.makedirs(os.path.dirname(f'{folder}/{name}'), exist_ok=True)
        with open(f'{folder}/{name}', 'w') as file:
            file.write(source)
    with zipfile.ZipFile(f'{folder}/archive.zip', 'w') as archive:
        archive.writestr('inside/zipped.py', 'value = 7')
    sys.path += folder, f'{folder}/archive.zip/inside'

    from pack import *
    import zipped
    print(one.name, zipped.value, __import__('pack.deep.three').__name__)

    sys.modules['blocked'] = None
    for name in 'pack.beyond', 'pack.fails', 'pack.absent', 'pack.one.below', 'circle', 'blocked', '':
        try:
            __import__(name)
        except Exception as error:
            frames = [os.path.basename(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
            print(type(error).__name__, str(error).replace(folder, ''), frames, sys.modules.get(name))
