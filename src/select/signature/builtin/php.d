/* PHP 5.4 and later, built --enable-dtrace. */
#pragma sdt hint php:function__* "start PHP with USE_ZEND_DTRACE=1 in its environment"
#pragma sdt hint php:execute__* "start PHP with USE_ZEND_DTRACE=1 in its environment"
#pragma sdt hint php:compile__* "start PHP with USE_ZEND_DTRACE=1 in its environment"

#define REQUEST char *file, char *uri, char *method
/* `scope` is "::" for a method. It and `class` are empty for a function. */
#define FUNCTION char *function, char *file, int line, char *class, char *scope

provider php {
	probe request__startup(REQUEST);
	probe request__shutdown(REQUEST);
	probe compile__file__entry(char *path, char *file);
	probe compile__file__return(char *path, char *file);
	probe exception__thrown(char *class);
	probe exception__caught(char *class);
	probe error(char *message, char *file, int line);
	probe execute__entry(char *file, int line);
	probe execute__return(char *file, int line);
	probe function__entry(FUNCTION);
	probe function__return(FUNCTION);
};

#pragma sdt preset php "requests, errors, exceptions, and functions if USE_ZEND_DTRACE=1 is set"
#pragma sdt record php:request__*, php:error, php:exception__thrown, php:compile__*, php:function__*

/* A fatal error leaves functions without their return, so the end of a request fails them. */
#pragma sdt pair php:request begin=request__startup fail=request__shutdown identity=tid key=file
#pragma sdt pair php:function begin=function__entry end=function__return \
	identity=class,function key=class,function recursive
#pragma sdt pair php:compile__file begin=compile__file__entry end=compile__file__return \
	identity=file key=file
