-- gc-sync-stall: an unsafe foreign call blocks its capability while two other threads allocate. Run with -N2 -A8m.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Foreign.C.Types

foreign import ccall unsafe "usleep" checksum :: CUInt -> IO CInt

main :: IO ()
main = do
  done <- newEmptyMVar
  forM_ [1, 2 :: Integer] $ \n -> forkOn 0 $ do
    forM_ [1 .. 250] $ \i -> evaluate (length (concatMap show [n * i .. n * i + 4000]))
    putMVar done ()
  _ <- forkOn 1 $ replicateM_ 9 (checksum 15000 >> threadDelay 4000) >> putMVar done ()
  replicateM_ 3 (takeMVar done)
