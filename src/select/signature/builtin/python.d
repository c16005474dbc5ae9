/* CPython 3.6 and later, built --with-dtrace. */
provider python {
	probe function__entry(char *file, char *function, int line);
	probe function__return(char *file, char *function, int line);
	probe line(char *file, char *function, int line);
	probe gc__start(int generation);
	probe gc__done(ssize_t collected);
	probe import__find__load__start(char *module);
	probe import__find__load__done(char *module, bool found);
	/* `args` is the address of a tuple. */
	probe audit(char *event, void *args);
};

#pragma sdt hint python:import__* "it fires only for a module that is not yet in sys.modules"
#pragma sdt warning python:function__entry *python3.11* \
	"Python 3.11 fires it for only a few calls, unless python:line is recorded too; " \
	"python:function__return fires for all" unless python:line
#pragma sdt warning python:line *python3.11* \
	"it slows every line, and has been reported to crash Python 3.11.0"
#pragma sdt missing python:function* \
	"CPython has no function or line probes from 3.12 on; sys.monitoring has their events"
#pragma sdt missing python:line \
	"CPython has no function or line probes from 3.12 on; sys.monitoring has their events"

/* A function returns from another line than it was entered at. */
#pragma sdt pair python:function begin=function__entry end=function__return \
	identity=file,function recursive

#pragma sdt preset python \
	"collections and imports; function calls cost more, and -e 'python:function__*' adds them"
#pragma sdt record python:gc__*, python:import__*
#pragma sdt samples

#pragma sdt pair python:function begin=function__entry end=function__return \
	identity=file,function key=function,file recursive
#pragma sdt pair python:gc begin=gc__start end=gc__done key=generation
#pragma sdt pair python:import begin=import__find__load__start end=import__find__load__done \
	identity=module key=module recursive
