import importlib.resources, inspect, json, linecache, os, pkgutil, runpy, sysconfig, textwrap, traceback

print(inspect.getsource(textwrap.fill).splitlines()[0])
print(inspect.getsource(os.path.join).splitlines()[0])
print(linecache.getline(json.decoder.__file__, 1), end='')
print(os.path.basename(json.__file__), json.__path__ == [os.path.dirname(json.__file__)])
print([module.name for module in pkgutil.iter_modules(json.__path__)])
print(pkgutil.get_data('json', 'scanner.py')[:21])
style = importlib.resources.files('pydoc_data') / '_pydoc.css'
print(style.name, style.is_file(), 'body' in style.read_text(), (style / 'absent').is_file())
print('iskeyword' in runpy.run_module('keyword'), sysconfig.get_config_var('py_version_short'))
try:
    textwrap.wrap('text', 0)
except ValueError as error:
    print(traceback.extract_tb(error.__traceback__)[-1].line)

folder = os.path.dirname(json.__file__)
with open(json.__file__, 'rb') as file:
    print(len(file.read()) == os.path.getsize(json.__file__), os.path.isdir(folder), os.access(json.__file__, os.R_OK))
print('tool.py' in os.listdir(folder), os.path.exists(f'{folder}/absent.py'), os.path.samefile(f'{folder}/../os.py', os.__file__))
print(sorted(entry.name for entry in os.scandir(folder) if entry.is_file()))
