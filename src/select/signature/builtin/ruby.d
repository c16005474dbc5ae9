/* Ruby 2.0 and later, built --enable-dtrace. */
#pragma sdt hint ruby:method__entry \
	"Ruby 2.5 and later fire it only while a TracePoint is enabled; " \
	"run TracePoint.new {}.enable in the program"
#pragma sdt hint ruby:method__return \
	"unless a TracePoint is enabled, Ruby 2.5 and later fire it only as an exception unwinds"

/* `integer` is left undefined, so the note gives its size and sign. */
#define SOURCE char *file, int line

provider ruby {
	probe method__entry(char *class, char *method, SOURCE);
	probe method__return(char *class, char *method, SOURCE);
	probe cmethod__entry(char *class, char *method, SOURCE);
	probe cmethod__return(char *class, char *method, SOURCE);
	probe method__cache__clear(char *class, SOURCE);
	probe raise(char *class, SOURCE);

	probe require__entry(char *feature, SOURCE);
	probe require__return(char *feature, SOURCE);
	probe find__require__entry(char *feature, SOURCE);
	probe find__require__return(char *feature, SOURCE);
	probe load__entry(char *path, SOURCE);
	probe load__return(char *path, SOURCE);
	probe parse__begin(SOURCE);
	probe parse__end(SOURCE);

	probe object__create(char *class, SOURCE);
	probe array__create(integer length, SOURCE);
	probe hash__create(integer length, SOURCE);
	probe string__create(integer length, SOURCE);
	probe symbol__create(char *symbol, SOURCE);

	probe gc__mark__begin();
	probe gc__mark__end();
	probe gc__sweep__begin();
	probe gc__sweep__end();
};

#pragma sdt preset ruby "exceptions, collections, requires, and methods while a TracePoint is on"
#pragma sdt record ruby:raise, ruby:gc__*, ruby:require__*, ruby:method__*

#pragma sdt pair ruby:method begin=method__entry end=method__return \
	identity=class,method key=class,method recursive
#pragma sdt pair ruby:cmethod begin=cmethod__entry end=cmethod__return \
	identity=class,method key=class,method recursive
#pragma sdt pair ruby:require begin=require__entry end=require__return identity=feature key=feature
#pragma sdt pair ruby:load begin=load__entry end=load__return identity=path key=path
#pragma sdt pair ruby:parse begin=parse__begin end=parse__end identity=file key=file
