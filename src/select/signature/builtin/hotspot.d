/*
 * The HotSpot JVM. Its names have no NUL after them, so each comes with its length. `integer` is
 * left undefined, so the note gives its size and sign, which differ between versions.
 */
#define CLASS char class[class_length], integer class_length
#define METHOD CLASS, char method[method_length], integer method_length, \
	char signature[signature_length], integer signature_length
#define COMPILER char compiler[compiler_length], integer compiler_length
#define INITIALIZATION CLASS, void *loader, int thread_type
#define MONITOR integer thread, void *monitor, CLASS
#define THREAD char name[name_length], integer name_length, integer thread, integer native_thread
#define OPERATION char operation[operation_length], integer operation_length, int mode
#define POOL char manager[manager_length], integer manager_length, \
	char pool[pool_length], integer pool_length, \
	size_t initial, size_t used, size_t committed, size_t maximum

provider hotspot {
	probe vm__init__begin();
	probe vm__init__end();
	probe vm__shutdown();
	probe vmops__request(OPERATION);
	probe vmops__begin(OPERATION);
	probe vmops__end(OPERATION);

	probe class__loaded(CLASS, void *loader, bool shared);
	probe class__unloaded(CLASS, void *loader, bool shared);
	probe class__initialization__required(INITIALIZATION);
	probe class__initialization__recursive(INITIALIZATION, bool waited);
	probe class__initialization__concurrent(INITIALIZATION, bool waited);
	probe class__initialization__erroneous(INITIALIZATION, bool waited);
	probe class__initialization__super__failed(INITIALIZATION, bool waited);
	probe class__initialization__clinit(INITIALIZATION, bool waited);
	probe class__initialization__error(INITIALIZATION, bool waited);
	probe class__initialization__end(INITIALIZATION, bool waited);

	probe gc__begin(bool full);
	probe gc__end();
	probe mem__pool__gc__begin(POOL);
	probe mem__pool__gc__end(POOL);
	probe object__alloc(integer thread, CLASS, integer size);

	probe method__entry(integer thread, METHOD);
	probe method__return(integer thread, METHOD);
	probe method__compile__begin(COMPILER, METHOD);
	probe method__compile__end(COMPILER, METHOD, bool success);
	probe compiled__method__load(METHOD, void *code, integer code_size);
	probe compiled__method__unload(METHOD);

	probe monitor__contended__enter(MONITOR);
	probe monitor__contended__entered(MONITOR);
	probe monitor__contended__exit(MONITOR);
	probe monitor__wait(MONITOR, integer timeout_ms);
	probe monitor__waited(MONITOR);
	probe monitor__notify(MONITOR);
	probe monitor__notifyAll(MONITOR);

	probe thread__start(THREAD, bool daemon);
	probe thread__stop(THREAD, bool daemon);
	probe thread__sleep__begin(int64_t time);
	probe thread__sleep__end(bool interrupted);
	probe thread__yield();
	probe thread__park__begin(void *parker, bool absolute, int64_t time);
	probe thread__park__end(void *parker);
	probe thread__unpark(void *parker);
};

provider hs_private {
	probe safepoint__begin();
	probe safepoint__end();
};

/* Every launcher of a JDK loads the first. The others are the layouts up to Java 8. */
#pragma sdt runs * "../lib/server/libjvm.so"
#pragma sdt runs java "../lib/*/server/libjvm.so"
#pragma sdt runs java "../jre/lib/*/server/libjvm.so"

#pragma sdt code hotspot:compiled__method__load "jcmd PID Compiler.perfmap"

#pragma sdt hint hotspot:method__entry "start the JVM with -XX:+DTraceMethodProbes"
#pragma sdt hint hotspot:method__return "start the JVM with -XX:+DTraceMethodProbes"
#pragma sdt hint hotspot:object__alloc "start the JVM with -XX:+DTraceAllocProbes"
#pragma sdt hint hotspot:monitor__* "start the JVM with -XX:+DTraceMonitorProbes"

#pragma sdt preset hotspot "pauses of the VM, collections, compilations and contended monitors"
#pragma sdt record hotspot:vmops__begin, hotspot:vmops__end, hotspot:gc__*, \
	hotspot:method__compile__*, hotspot:monitor__contended__enter*
#pragma sdt samples

#pragma sdt pair hotspot:vmops begin=vmops__begin end=vmops__end identity=operation key=operation
#pragma sdt pair hotspot:gc begin=gc__begin end=gc__end key=full
#pragma sdt pair hotspot:mem__pool__gc begin=mem__pool__gc__begin end=mem__pool__gc__end \
	identity=manager,pool key=manager,pool
#pragma sdt pair hotspot:method__compile begin=method__compile__begin end=method__compile__end \
	identity=class,method key=class,method
#pragma sdt pair hotspot:monitor__contended begin=monitor__contended__enter \
	end=monitor__contended__entered identity=monitor key=class \
	hint="in JDK 25, a virtual thread that is unmounted while it waits fires no end"
#pragma sdt pair hotspot:method begin=method__entry end=method__return \
	identity=class,method,signature key=class,method recursive
