# What `cmake --install` puts in place. It enables and starts nothing.

# The prefix is filled in while installing, since --prefix may name another than the build had.
function(install_with_prefix template destination)
  get_filename_component(name ${template} NAME_WLE)
  install(CODE "
    get_filename_component(CMAKE_INSTALL_PREFIX \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    set(installed \"\${CMAKE_INSTALL_PREFIX}/${destination}/${name}\")
    configure_file(\"${PROJECT_SOURCE_DIR}/${template}\" \"\$ENV{DESTDIR}\${installed}\" @ONLY
      NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${installed}\")")
endfunction()

install(TARGETS whorl DESTINATION bin)
install_with_prefix(packaging/systemd/whorl.service.in lib/systemd/system)
install_with_prefix(packaging/systemd/whorl-shrink.service.in lib/systemd/system)
install(FILES packaging/systemd/whorl-shrink.timer DESTINATION lib/systemd/system)
install(FILES packaging/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME whorl.conf)
install(FILES packaging/systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME whorl.conf)
install(FILES packaging/systemd/opt-in.conf packaging/systemd/paranoid-perf.conf
  DESTINATION share/whorl)
install(DIRECTORY grafana examples schemas DESTINATION share/whorl)
install(FILES README.md SECURITY.md CHANGELOG.md LICENSE DESTINATION share/doc/whorl)
install(DIRECTORY docs DESTINATION share/doc/whorl)
install(FILES packaging/completion/whorl.bash
  DESTINATION share/bash-completion/completions RENAME whorl)
install(FILES packaging/completion/whorl.zsh DESTINATION share/zsh/site-functions RENAME _whorl)

if(TARGET whorl_spank)
  install(TARGETS whorl_spank DESTINATION lib/whorl)
  install_with_prefix(packaging/plugstack.conf.in share/whorl)
endif()

# The man pages are made from --help, so the program has to run here.
if(NOT CMAKE_CROSSCOMPILING)
  set(MANUAL ${PROJECT_SOURCE_DIR}/packaging/manual)
  add_custom_command(OUTPUT man1/whorl.1
    COMMAND ${MANUAL}/write-pages $<TARGET_FILE:whorl> man1
    DEPENDS whorl ${MANUAL}/write-pages ${MANUAL}/page.awk
    VERBATIM)
  add_custom_target(manual ALL DEPENDS man1/whorl.1)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man1 DESTINATION share/man)
endif()
