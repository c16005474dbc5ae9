enum bank_error { disk_full = 2 };

provider bank {
	probe request__start(char *request);
	probe waits(int _pid);
	/* The program has no probes for these two. */
	probe login(void *_session);
	probe error(int code, short pages);
};

#pragma sdt preset bank "requests, with their users and errors"
#pragma sdt record bank:*

#pragma sdt entry bank:login log_in
#pragma sdt entry bank:error set_error

#pragma sdt version bank2 "bank 2." if __LP64__
#pragma sdt offsets SESSION_USER=8 if bank2
#pragma sdt arguments bank:login(user=*(_session+SESSION_USER):str)

#pragma sdt derive bank:request__start user "{login.user}"
#pragma sdt derive bank:error text "{code:bank_error} after {pages*4096:size}"
#pragma sdt derive bank:error text "error {code}"
#pragma sdt derive bank:request__failed error "{error.text:once}"
#pragma sdt derive bank:waits holder "{_pid:pid}"
#pragma sdt skip bank:login,bank:error

#pragma sdt state bank:login(_session=current_session:ptr)
#pragma sdt state bank:request__start(request=current_request:str) when request != null
